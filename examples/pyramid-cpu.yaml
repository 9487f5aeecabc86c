# The default encoder, narrower and on coarser voxels, to learn rooms in seconds. Use with --config.
encoder:
  {steps: 290, points_per_step: 4608, crops_per_step: 6, learning_rate: 0.02, voxel_size: 0.11,
   widths: [32, 64, 64, 64], depths: [1, 1, 1, 1], channel_dropout: 0, rarity_weighting: 0.4,
   variation: 0}
# As in convpoint-cpu.yaml, so that the two scores compare the encoders alone.
calibration: {method: fixed, segments: false}
