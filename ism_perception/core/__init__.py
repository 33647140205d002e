"""The types that every stage passes around: frames, cameras, boxes, ROI crops and scenes."""
