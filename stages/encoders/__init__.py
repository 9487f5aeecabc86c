"""Networks that give each voxel a feature."""
