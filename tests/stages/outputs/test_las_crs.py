from pathlib import Path

import laspy
import numpy as np
import pytest
from pyproj import CRS, Transformer

from stages.clouds.formats import open_cloud
from stages.runtime.errors import InputError
from tests.stages.outputs.made_up import HEDGE, geo_keys, labelled, las_file, wkt_record

FOOT, US_FOOT = 0.3048, 1200 / 3937
UTM = CRS(25832).to_wkt("WKT1_GDAL")


def raised(vlrs):
    """Return the one WKT of an output whose point format was raised."""
    header = laspy.read(labelled(las_file(vlrs=vlrs), "b.las", classified=HEDGE)).header
    assert header.global_encoding.wkt
    (record,) = header.vlrs.get("WktCoordinateSystemVlr")
    return CRS(record.string)


@pytest.mark.parametrize(
    ("keys", "across", "up", "datum"),
    [
        ({3072: 26910, 3076: 9003, 4099: 9003}, US_FOOT, US_FOOT, "unknown"),
        ({3072: 26910, 4096: 5703, 4099: 9003}, 1, US_FOOT, "North American Vertical Datum 1988"),
        ({3072: 2263, 4096: 5103, 4099: 9002}, US_FOOT, FOOT, "North American Vertical Datum 1988"),
        ({3072: 2263, 3076: 9001, 4096: 32767, 4098: 5102}, 1, 1, "National Geodetic Vertical"),
        ({3076: 9002, 4099: 9001}, FOOT, 1, "unknown"),
        ({3072: 7415, 3076: 9002}, FOOT, 1, "Normaal Amsterdams Peil"),
        ({3072: 5703, 3076: 9002}, FOOT, 1, "North American Vertical Datum 1988"),
        ({3072: 29999, 3076: 9005, 4099: 9001}, 0.3047972654, 1, "unknown"),
        ({2048: 4269, 3075: 24, 3076: 32767, 3077: 0.5, 4099: 9001}, 0.5, 1, "unknown"),
    ],
)
def test_geotiff_units_and_heights_become_a_compound_crs(keys, across, up, datum):
    crs = raised(geo_keys({1024: 1} | keys))
    lengths = [axis.unit_conversion_factor for axis in crs.axis_info]
    assert lengths == pytest.approx([across, across, up], rel=1e-9)
    assert crs.sub_crs_list[1].datum.name.startswith(datum)
    for name in ("a.las", "b.las"):
        assert open_cloud(Path(name)).stated_metres == pytest.approx((across, up), rel=1e-9)


@pytest.mark.parametrize(
    ("keys", "code", "metres"),
    [
        ({3072: 26910, 3076: 9003}, 26910, US_FOOT),
        ({2048: 4269, 3074: 16010, 3076: 9001}, 26910, 1),
        ({2048: 4269, 3075: 1, 3080: -123.0, 3081: 0.0, 3082: 5e5, 3092: 0.9996}, 26910, 1),
        (
            {2050: 6269, 3075: 8, 3076: 9002, 3078: 43.0, 3079: 45.5}
            | {3084: -120.5, 3085: 41.75, 3086: 4e5 / FOOT},
            2991,
            FOOT,
        ),
        (
            {2057: 6378137.0, 2059: 298.257222101, 3075: 11, 3078: 29.5, 3079: 45.5}
            | {3080: -96.0, 3081: 23.0},
            5070,
            1,
        ),
    ],
)
def test_a_custom_projection_puts_points_in_the_same_place(keys, code, metres):
    def projected(crs):
        return Transformer.from_crs(crs.geodetic_crs, crs, always_xy=True).transform(-122, 44)

    crs = raised(geo_keys({1024: 1, 3072: 32767} | keys))
    assert np.allclose(np.array(projected(crs)) * metres, projected(CRS(code)), rtol=0, atol=1e-3)


def test_geotiff_keys_add_heights_to_a_wkt_that_has_none():
    crs = raised([wkt_record(UTM), *geo_keys({4096: 5703, 4099: 9003})])
    assert [part.to_epsg() for part in crs.sub_crs_list] == [25832, 6360]


@pytest.mark.parametrize(("encoding", "metres"), [(0, FOOT), (16, 1)])
def test_the_wkt_bit_says_which_record_holds(encoding, metres):
    vlrs = [wkt_record(UTM), *geo_keys({1024: 1, 3072: 2992, 3076: 9002})]
    path = las_file("a.las", 1, "1.4", vlrs, encoding=encoding)
    assert open_cloud(path).stated_metres == (metres, None)
    assert open_cloud(labelled(path, "b.las", classified=HEDGE)).stated_metres == (metres, None)


@pytest.mark.parametrize(
    ("vlrs", "metres"),
    [
        ([wkt_record("''")], None),
        ([wkt_record(f'COMPD_CS["site",{UTM}]')], None),
        (geo_keys({1024: 1, 3072: 29999, 3076: 9002}), (FOOT, None)),
        ([wkt_record("PROJCS["), *geo_keys({3076: 9002, 4099: 9001})], (FOOT, 1)),
    ],
)
@pytest.mark.parametrize("classified", [(), HEDGE])
def test_an_unreadable_crs_gets_a_warning_and_is_copied(vlrs, metres, classified, caplog):
    target = labelled(las_file(vlrs=vlrs), "b.las", classified=classified)
    assert caplog.text.count("cannot be read") == 1
    assert open_cloud(target).stated_metres == metres
    (copied,) = laspy.read(target).vlrs.get_by_id("LASF_Projection", [vlrs[0].record_id])
    assert copied.record_data_bytes() == vlrs[0].record_data


@pytest.mark.parametrize(
    ("keys", "cause"), [({1024: 2}, "degrees"), ({2048: 4326}, "degrees"), ({1024: 3}, "centred")]
)
def test_keys_of_no_map_are_refused(keys, cause):
    with pytest.raises(InputError, match=cause):
        open_cloud(las_file(vlrs=geo_keys(keys)))
