# The default encoder in seconds, for rooms. Use it with --config.
encoder:
  {steps: 320, points_per_step: 4608, crops_per_step: 6, learning_rate: 0.03, weight_decay: 0.15,
   voxel_size: 0.11, channel_dropout: 0, rarity_weighting: 0.4}
# As in convpoint-cpu.yaml, so that the two scores compare the encoders alone.
calibration: {method: fixed, segments: false}
