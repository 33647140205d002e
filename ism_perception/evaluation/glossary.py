"""What each figure means, and how it is written. Figures that are not listed here are a part's recall or precision."""

from dataclasses import dataclass

_COUNT, _SHARE, _PERCENT, _METRES, _DEGREES = "{:.0f}", "{:.3f}", "{:.1%}", "{:.2f} m", "{:.1f}°"
_ANY_SCORE = "of the best detection, even if it scores under 0.5, as in the papers."


@dataclass(frozen=True)
class Entry:
    title: str
    form: str
    meaning: str


SECTIONS = {
    "Detection": {
        "frames": Entry("Frames", _COUNT, "Photos or frames that were scored."),
        "objects": Entry("Objects", _COUNT, "Annotated objects that are tall enough to count."),
        "found": Entry("Found", _COUNT, "Objects whose box a detection of score 0.5 or more overlaps by IoU 0.5."),
        "false_alarms": Entry("False alarms", _COUNT, "Detections of score 0.5 or more that match no object."),
        "box_ap50": Entry("Box AP50", _SHARE, "Area under the precision-recall curve, at a box IoU of 0.5."),
        "mean_box_ap50": Entry("Mean box AP50", _SHARE, "Mean of each annotated class's box AP50."),
        "right_class": Entry("Right class", _PERCENT, "Objects found as their own class, of those found as any."),
        "idf1": Entry("IDF1", _SHARE, "F-measure of tracked detections, when each object may keep only one track id."),
    },
    "Masks and outlines": {
        "coverage": Entry("Coverage", _PERCENT, "Object pixels that were labelled object. Mean over photos."),
        "leakage": Entry("Leakage", _PERCENT, "Background pixels that were labelled object. Mean over photos."),
        "mask_iou": Entry("Mask IoU", _SHARE, "Intersection over union of all object pixels. Mean over photos."),
        "matched_mask_iou": Entry("Mask IoU of found objects", _SHARE, "Each found object against its own detection."),
        "outline_rms": Entry(
            "Outline rms",
            "{:.2f}%",
            "Symmetric distance from the landmark polygon to the true contour, in percent of the box diagonal. "
            "At most 20, which is what a missed object counts. Mean over photos.",
        ),
        "pixel_precision": Entry("Pixel precision", _SHARE, "Detected pixels that are object, over all frames."),
        "pixel_recall": Entry("Pixel recall", _SHARE, "Object pixels that were detected, over all frames."),
        "pixel_f_measure": Entry("Pixel F-measure", _SHARE, "Harmonic mean of pixel precision and recall."),
    },
    "Parts": {
        "part_error": Entry(
            "Part error", _PERCENT, "Pixels with the wrong part, where both say object. Mean over photos."
        ),
    },
    "Photos of one object, at any score": {
        "any_score_coverage": Entry("Coverage at any score", _PERCENT, f"Coverage {_ANY_SCORE}"),
        "any_score_leakage": Entry("Leakage at any score", _PERCENT, f"Leakage {_ANY_SCORE}"),
        "any_score_mask_iou": Entry("Mask IoU at any score", _SHARE, f"Mask IoU {_ANY_SCORE}"),
        "any_score_outline_rms": Entry("Outline rms at any score", "{:.2f}%", f"Outline rms {_ANY_SCORE}"),
        "any_score_part_error": Entry("Part error at any score", _PERCENT, f"Part error {_ANY_SCORE}"),
    },
    "Depth and position": {
        "objects_with_depth": Entry(
            "Objects with depth", _COUNT, "Found objects, not cut off by the frame, with 50 pixels of true depth."
        ),
        "distance_error": Entry(
            "Distance error",
            _PERCENT,
            "Median offset of an object's depth, relative to its true depth. An object with no depth counts 100%.",
        ),
        "distance_error_cut_off": Entry(
            "Distance error, cut off", _PERCENT, "The same for objects that reach the frame's border."
        ),
        "depth_shape_error_m": Entry(
            "Depth error within an object", _METRES, "Mean absolute error that is left when that offset is removed."
        ),
        "flat_shape_error_m": Entry(
            "Depth error of a flat cut-out", _METRES, "What one depth for the whole object would score, to compare."
        ),
        "centre_distance_error": Entry(
            "Centre distance error", _PERCENT, "Error of the distance to a found object's centre, relative to the true."
        ),
        "median_centre_distance_error": Entry("Centre distance error, median", _PERCENT, "Median of that."),
        "position_error_m": Entry("Position error", _METRES, "Distance between the found and the true centre."),
        "median_position_error_m": Entry("Position error, median", _METRES, "Median of that."),
        "size_error_m": Entry("Size error", _METRES, "Mean absolute error of length, width and height."),
        "heading_error_deg": Entry("Heading error", _DEGREES, "Turn between the found and the true heading."),
        "median_heading_error_deg": Entry("Heading error, median", _DEGREES, "Median of that."),
        "axis_error_deg": Entry("Axis error", _DEGREES, "Heading error when front and rear may be swapped."),
    },
}
ENTRIES = {key: entry for section in SECTIONS.values() for key, entry in section.items()}
