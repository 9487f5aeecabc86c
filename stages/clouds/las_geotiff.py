"""The coordinate systems that GeoTIFF keys describe. laspy reads only their EPSG codes."""

import struct
from functools import cache
from math import degrees

import numpy as np
from pyproj import CRS, database
from pyproj.crs import CoordinateOperation, Datum, Ellipsoid, GeographicCRS, ProjectedCRS
from pyproj.crs.datum import CustomDatum, CustomEllipsoid, PrimeMeridian
from pyproj.exceptions import CRSError

from stages.clouds.las_records import GEO_DOUBLES, GEO_KEYS, Record, first_data

Keys = dict[int, float]

MODEL_TYPE, PROJECTED, GEOGRAPHIC, GEOCENTRIC = 1024, 1, 2, 3
GEODETIC_CRS, DATUM, ANGULAR_UNITS, ELLIPSOID = 2048, 2050, 2054, 2056
SEMI_MAJOR_AXIS, SEMI_MINOR_AXIS, INVERSE_FLATTENING = 2057, 2058, 2059
PROJECTED_CRS, PROJECTION, METHOD, LINEAR_UNITS, LINEAR_UNIT_SIZE = 3072, 3074, 3075, 3076, 3077
VERTICAL_CRS, VERTICAL_DATUM, VERTICAL_UNITS = 4096, 4098, 4099
PRIME_MERIDIAN, GREENWICH = 2051, 8901
USER_DEFINED = 32767

METHODS = {
    1: ("tmerc", "lat_0 lon_0 k_0"),
    3: ("omerc +no_uoff", "lat_0 lonc alpha gamma k_0"),
    7: ("merc", "lat_ts lon_0 k_0"),
    8: ("lcc", "lat_0 lon_0 lat_1 lat_2"),
    9: ("lcc +lat_1={lat_0}", "lat_0 lon_0 k_0"),
    10: ("laea", "lat_0 lon_0"),
    11: ("aea", "lat_0 lon_0 lat_1 lat_2"),
    16: ("sterea", "lat_0 lon_0 k_0"),
    18: ("cass", "lat_0 lon_0"),
    22: ("poly", "lat_0 lon_0"),
    9815: ("omerc", "lat_0 lonc alpha gamma k_0"),
}
"""A projection method's code to PROJ's name and parameters for it, beside the false origin."""
PARAMETER_KEYS = {
    "lat_0": (3081, 3085, 3089),
    "lon_0": (3080, 3084, 3088),
    "lonc": (3088, 3080, 3084),
    "lat_1": (3078,),
    "lat_2": (3079,),
    "lat_ts": (3078,),
    "alpha": (3094,),
    "gamma": (3096,),
    "k_0": (3092, 3093),
    "x_0": (3082, 3086, 3090),
    "y_0": (3083, 3087, 3091),
}
"""Writers do not agree on a method's keys, so those of any kind of origin count."""


def read_keys(records: list[Record]) -> Keys:
    """Return the keys that hold a number."""
    directory, doubles = first_data(records, GEO_KEYS), first_data(records, GEO_DOUBLES)
    keys: Keys = {}
    for key, place, _, value in struct.iter_unpack("<4H", directory[8 : len(directory) // 8 * 8]):
        if place == 0 and value:
            keys[key] = value
        elif place == GEO_DOUBLES[1] and value < len(doubles) // 8:
            keys[key] = struct.unpack_from("<d", doubles, 8 * value)[0]
    return keys


def epsg_code(keys: Keys, key: int) -> int | None:
    return int(keys[key]) if 1024 <= keys.get(key, 0) < USER_DEFINED else None


def linear_unit(keys: Keys, key: int) -> tuple[str, float] | None:
    """Return the name and the length in metres of the unit that a key states."""
    if key == LINEAR_UNITS and keys.get(key) == USER_DEFINED and keys.get(LINEAR_UNIT_SIZE, 0) > 0:
        return "unknown", keys[LINEAR_UNIT_SIZE]
    return _units("linear").get(epsg_code(keys, key))


def horizontal_crs(keys: Keys) -> CRS | None:
    """Return the horizontal system before any change of unit, or raise CRSError."""
    if keys.get(MODEL_TYPE) == GEOGRAPHIC:
        return GeographicCRS()
    if keys.get(MODEL_TYPE) == GEOCENTRIC:
        return CRS("+proj=geocent")
    if code := epsg_code(keys, PROJECTED_CRS):
        return CRS.from_epsg(code)
    if epsg_code(keys, PROJECTION) or METHOD in keys:
        return ProjectedCRS(_projection(keys), "unknown", geodetic_crs=_geodetic_crs(keys))
    # Beside a linear unit, a geographic system is only where some projection starts from.
    is_projected = keys.get(MODEL_TYPE) == PROJECTED or LINEAR_UNITS in keys
    return _geodetic_crs(keys) if epsg_code(keys, GEODETIC_CRS) and not is_projected else None


def vertical_crs(keys: Keys) -> CRS | None:
    """Return the vertical system before any change of unit."""
    code = epsg_code(keys, VERTICAL_CRS)
    if code and str(code) in database.get_codes("EPSG", "VERTICAL_CRS", allow_deprecated=True):
        return CRS.from_epsg(code)
    # GeoTIFF 1.0 lists the codes of datums as those of systems, such as 5103 for NAVD88.
    code = epsg_code(keys, VERTICAL_DATUM) or code
    if code and str(code) in database.get_codes("EPSG", "VERTICAL_REFERENCE_FRAME"):
        name = Datum.from_epsg(code).name
        datum = f'VERT_DATUM["{name}",2005,AUTHORITY["EPSG","{code}"]]'
    elif linear_unit(keys, VERTICAL_UNITS):
        name, datum = "unknown", 'VERT_DATUM["unknown",2005]'
    else:
        return None
    return CRS(f'VERT_CS["{name}",{datum},UNIT["metre",1],AXIS["Up",UP]]')


@cache
def _units(category: str) -> dict[int | None, tuple[str, float]]:
    units = database.get_units_map("EPSG", category).values()
    return {int(unit.code): (unit.name, unit.conv_factor) for unit in units if unit.conv_factor}


def _geodetic_crs(keys: Keys) -> CRS:
    if code := epsg_code(keys, GEODETIC_CRS):
        return CRS.from_epsg(code)
    if code := epsg_code(keys, DATUM):
        return GeographicCRS("unknown", Datum.from_epsg(code))
    if code := epsg_code(keys, ELLIPSOID):
        ellipsoid = Ellipsoid.from_epsg(code)
    elif SEMI_MAJOR_AXIS in keys:
        flattening = keys.get(INVERSE_FLATTENING) or None
        minor = None if flattening else keys.get(SEMI_MINOR_AXIS, keys[SEMI_MAJOR_AXIS])
        ellipsoid = CustomEllipsoid("unknown", keys[SEMI_MAJOR_AXIS], flattening, minor)
    else:
        raise CRSError("The projection has no datum.")
    meridian = PrimeMeridian.from_epsg(epsg_code(keys, PRIME_MERIDIAN) or GREENWICH)
    return GeographicCRS("unknown", CustomDatum("unknown", ellipsoid, meridian))


def _projection(keys: Keys) -> CoordinateOperation | None:
    if code := epsg_code(keys, PROJECTION):
        return CoordinateOperation.from_epsg(code)
    if keys[METHOD] not in METHODS:
        raise CRSError(f"Unknown projection method {keys[METHOD]}.")
    method, names = METHODS[int(keys[METHOD])]
    _, metres = linear_unit(keys, LINEAR_UNITS) or ("", 1.0)
    _, radians = _units("angular").get(epsg_code(keys, ANGULAR_UNITS), ("", np.pi / 180))
    factors = {"x_0": metres, "y_0": metres, "k_0": 1.0}
    values = {
        name: keys[key] * factors.get(name, round(degrees(radians), 12))
        for name in (*names.split(), "x_0", "y_0")
        for key in reversed(PARAMETER_KEYS[name])
        if key in keys
    }
    text = " ".join(f"+{name}={value}" for name, value in values.items())
    return CRS(f"+proj={method.format(lat_0=values.get('lat_0'))} {text}").coordinate_operation
