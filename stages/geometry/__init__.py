"""From points to voxels with local geometry, a tile at a time."""
