# ConvPoint on a CPU's budget. Use it with --config.
encoder: {name: convpoint, steps: 500, crops_per_step: 4, points_per_step: 16384, bank_crops: 100}
calibration: {method: fixed, segments: false}
