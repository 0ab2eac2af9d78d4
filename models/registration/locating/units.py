"""Tells a scan's units from the size of its face. Size is evidence, so nothing is ever rescaled to fit."""

import math

from models.result import MM_PER_UNIT, Refused, Units

# Outer canthal widths. The range spans less than the 2.54 between centimetres and inches,
# so at most one unit can fit.
MIN_WIDTH_MM, MAX_WIDTH_MM = 50.0, 125.0
# From half of a baby's face to the walls, floor and ceiling of a large room, with a head between.
MIN_AREA_MM2, USUAL_AREA_MM2, MAX_AREA_MM2 = 4e3, 7e4, 3e8
UNSCALED_AREAS_MM2 = (7e4, 2.8e4, 1.8e5, 4.5e5)
SIMILAR_SCALE = 1.2  # A search at one scale also covers those within this factor.


def likely_scales(area: float, units: Units | None) -> list[float]:
    """Return the millimetres per unit that a scan of this area may have, likeliest first."""
    scales = [MM_PER_UNIT[units]] if units else list(MM_PER_UNIT.values())
    scales = [scale for scale in scales if MIN_AREA_MM2 <= area * scale**2 <= MAX_AREA_MM2]
    return sorted(scales, key=lambda scale: abs(math.log(area * scale**2 / USUAL_AREA_MM2)))


def other_scales(area: float, tried: list[float]) -> list[float]:
    """Return scales at which to look for a face that is of no true size, so as to say so."""
    scales = [math.sqrt(usual / area) for usual in UNSCALED_AREAS_MM2]
    return [
        scale for scale in scales if all(max(scale / done, done / scale) > SIMILAR_SCALE for done in tried)
    ]


def units_from_width(width: float, stated: Units | None) -> Units:
    """Return the units in which a face with this outer canthal width is of a human size."""
    fitting = [name for name, mm in MM_PER_UNIT.items() if MIN_WIDTH_MM <= width * mm <= MAX_WIDTH_MM]
    if fitting == ["in"] and stated is None:
        # Photogrammetry with no scale bar makes a head a few units wide, and so lands here by chance.
        raise Refused(
            "implausible_size",
            f"The outer corners of the eyes are {width:.3g} units apart, which is a human size only in "
            "inches. A scan made without a scale looks the same, and its size means nothing. If it truly is "
            "in inches, state that (units=in). Otherwise scan again, with a calibrated scanner.",
        )
    if fitting and stated in (None, fitting[0]):
        return fitting[0]
    if stated is None:
        found = f"are {width:.4g} units apart, which is no human size in mm, cm, m or inches"
    else:
        found = f"are {width * MM_PER_UNIT[stated]:.4g} mm apart if the scan is in {stated}"
    advice = (
        f"The size would fit units of {fitting[0]}: check the units that were stated."
        if fitting
        else "Export the scan at its true size, from a calibrated scanner."
    )
    raise Refused(
        "implausible_size",
        f"The outer corners of the eyes {found}. We accept {MIN_WIDTH_MM:.0f} to {MAX_WIDTH_MM:.0f} mm. "
        + advice,
    )
