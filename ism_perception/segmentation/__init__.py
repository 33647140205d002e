"""From a hypothesis to pixels: ROI features, mask heads, smoothing, and sharing out the frame."""
