"""A LAS file's coordinate system, from its WKT record and its GeoTIFF keys together."""

import re
from dataclasses import dataclass
from math import isclose

from pyproj import CRS
from pyproj.crs import CompoundCRS
from pyproj.exceptions import CRSError

from stages.clouds import las_geotiff as geotiff
from stages.clouds.las_records import WKT, Record, first_data
from stages.clouds.stated_units import unit_word

UNKNOWN_HEIGHTS = 'VERT_CS["unknown",VERT_DATUM["unknown",2005],UNIT["metre",1]]'
LOCAL_CRS = 'LOCAL_CS["unknown",UNIT["metre",1],AXIS["Easting",EAST],AXIS["Northing",NORTH]]'
UNIT_SIGNS = {"metre": "m", "foot": "ft", "US survey foot": "ftUS"}
"""How EPSG names a unit in the name of a system."""
UNIT_ENDING = re.compile(r" \((m|ft|ftUS)\)$")


@dataclass(frozen=True)
class LasCrs:
    horizontal: CRS | None
    vertical: CRS | None
    unreadable: bool
    """Whether the records name a system that PROJ does not understand. Its units may be known."""
    in_wkt: bool
    """Whether the WKT record already says all that can be said as WKT."""

    @property
    def parts(self) -> list[CRS]:
        return [part for part in (self.horizontal, self.vertical) if part]

    def metres(self) -> tuple[float, float | None] | None:
        """Return the lengths of the horizontal unit and, if it is stated, the vertical one."""
        lengths = [axis.unit_conversion_factor for part in self.parts for axis in part.axis_info]
        return (lengths[0], next(iter(lengths[2:]), None)) if self.horizontal else None

    def wkt(self) -> str:
        """Return the system in WKT 1, which LAS 1.4 prescribes, if that has words for it."""
        name = " + ".join(part.name for part in self.parts)
        crs = CompoundCRS(name, self.parts) if len(self.parts) > 1 else self.parts[0]
        try:
            return crs.to_wkt("WKT1_GDAL")
        except CRSError:
            return crs.to_wkt()


def units_as_wkt(across: float, up: float | None) -> str:
    """Return a local system that says nothing but the lengths of its units."""
    horizontal = _in_unit(CRS(LOCAL_CRS), (unit_word(across), across))
    vertical = _in_unit(CRS(UNKNOWN_HEIGHTS), (unit_word(up), up)) if up and up != across else None
    return LasCrs(horizontal, vertical, False, False).wkt()


def read_crs(records: list[Record], wkt_bit: bool) -> LasCrs:
    """Return a file's system. The header's bit says which kind of record holds where they differ,
    and the other kind fills in what that one leaves out.
    """
    keys = geotiff.read_keys(records)
    text = first_data(records, WKT).partition(b"\0")[0].decode(errors="replace").strip()
    unreadable = False
    try:
        written = _split(CRS.from_wkt(text) if text else None)
    except CRSError:
        written, unreadable = (None, None), True

    horizontal, vertical = written
    if not (horizontal and wkt_bit):
        unit = geotiff.linear_unit(keys, geotiff.LINEAR_UNITS)
        if horizontal and horizontal.is_geographic and unit:
            horizontal = None  # It is only where the keys' projection starts from.
        if not horizontal or geotiff.epsg_code(keys, geotiff.PROJECTED_CRS):
            try:
                # Some writers put a compound system's code into the projected one's key.
                horizontal, heights = _split(geotiff.horizontal_crs(keys))
                vertical = vertical or heights
                unreadable = unreadable and not horizontal
            except CRSError:
                unreadable = not horizontal
        horizontal = _in_unit(horizontal or CRS(LOCAL_CRS), unit) if unit else horizontal
    has_heights = horizontal is not None and len(horizontal.axis_info) > 2
    if not (has_heights or (vertical and wkt_bit)):
        unit = geotiff.linear_unit(keys, geotiff.VERTICAL_UNITS)
        vertical = vertical or geotiff.vertical_crs(keys)
        vertical = _in_unit(vertical, unit) if vertical and unit else vertical
    # Text that PROJ refuses may well mean more to another reader than the bare units would.
    in_wkt = (horizontal, vertical) == written or (unreadable and bool(text))
    return LasCrs(horizontal, vertical, unreadable, in_wkt)


def _split(crs: CRS | None) -> tuple[CRS | None, CRS | None]:
    """Return the horizontal and the vertical part of a system."""
    parts = (crs.sub_crs_list or [crs]) if crs else []
    return (
        next((part for part in parts if len(part.axis_info) > 1), None),
        next((part for part in parts if len(part.axis_info) == 1), None),
    )


def _in_unit(crs: CRS, unit: tuple[str, float]) -> CRS:
    """Return the same system with coordinates in another unit."""
    name, metres = unit
    own = crs.axis_info[0].unit_conversion_factor
    if crs.is_geographic or crs.is_geocentric or isclose(own, metres, rel_tol=1e-9):
        return crs
    described = crs.to_json_dict()
    system = described.get("source_crs", described)  # One with TOWGS84 is wrapped.
    for axis in system["coordinate_system"]["axis"]:
        axis["unit"] = {"type": "LinearUnit", "name": name, "conversion_factor": metres}
    if not system.pop("id", None):
        return CRS.from_json_dict(described)
    # Readers look a familiar name up, and would find the old unit.
    system["name"] = f"{UNIT_ENDING.sub('', system['name'])} ({UNIT_SIGNS.get(name, name)})"
    changed = CRS.from_json_dict(described)
    # Heights in feet mostly have a code of their own. The search for a projection's is slow.
    return CRS.from_epsg(code) if changed.is_vertical and (code := changed.to_epsg()) else changed
