# Each row is some settings laid over the workdir's. `published` gives the paper's seen, unseen
# and HmIoU in percent (Kim, Kang and Lee, AAAI 2025), or HmIoU alone.
main:
  title: Main results
  method: paper-method
  rows: &main
    - name: Full supervision
      set: {supervised_reference: full, calibration: &none {method: fixed, eta: 0}, classifier: &plain {unseen_weight: 1}}
      published: {scannet: [43.3, 51.9, 47.2], s3dis: [74.0, 50.0, 59.6], semantickitti: [59.4, 50.3, 54.5]}
    - name: Encoder on seen, classifier on all
      set: {supervised_reference: classifier on all, calibration: *none, classifier: *plain}
      published: {scannet: [41.5, 39.2, 40.3], s3dis: [60.9, 21.5, 31.8], semantickitti: [52.9, 13.2, 21.2]}
    - name: Seen only
      set: {supervised_reference: seen only, calibration: *none, classifier: *plain}
      published: {scannet: [39.0, 0, 0], s3dis: [70.2, 0, 0], semantickitti: [55.8, 0, 0]}
    - name: 3DGenZ
      set:
        decoder: {tuning: none, text_masking: 0, contrastive_weight: 0, prototype_weight: 0, relation_weight: 0}
        calibration: {method: fixed}
      published: {scannet: [32.8, 7.7, 12.5], s3dis: [53.1, 7.3, 12.9], semantickitti: [41.4, 10.8, 17.1]}
    - name: 3DPC-GZSL
      set: {decoder: {tuning: none}, calibration: {method: fixed}}
      epochs: 20
      published: {scannet: [34.5, 14.3, 20.2], s3dis: [58.9, 9.7, 16.7], semantickitti: [46.4, 12.8, 20.1]}
    - name: E3DPC-GZSL
      published: {scannet: [36.1, 15.4, 21.6], s3dis: [67.9, 12.0, 20.4], semantickitti: [50.8, 14.0, 21.9]}

per-class:
  title: IoU by class
  method: paper-method
  per_class: true
  rows: *main

differences:
  title: Following the authors' code, one step at a time
  method: paper-method
  rows:
    - name: All four differences
      set:
        features: last
        decoder: {<<: &quick {train_offset: true, learning_rate: 1.0e-3, schedule: trapezoid}, real_features: all}
        <<: &adam
          classifier: {optimizer: adam, steps: 600, batch_size: 512, learning_rate: 6.0e-3, weight_decay: 0.05, schedule: trapezoid}
          calibration: {optimizer: adam, learning_rate: 6.0e-3, weight_decay: 0, schedule: trapezoid}
    - {name: Real features from clean crops, set: {features: last, decoder: *quick, <<: *adam}}
    - {name: The encoder's first layer, set: {decoder: *quick, <<: *adam}}
    - {name: The code's optimisers, set: {decoder: {train_offset: true}}}
    - {name: An untrained v}
    - {name: "12,000 steps of the decoder", set: {decoder: {steps: 12000}}}

components:
  title: Semantic tuning and uncertainty
  method: paper-method
  rows:
    - {name: Base, set: {decoder: {tuning: none}, calibration: *none}, published: {scannet: [20.77], s3dis: [17.60]}}
    - {name: With tuning, set: {calibration: *none}, published: {scannet: [21.42], s3dis: [18.90]}}
    - {name: With uncertainty, set: {decoder: {tuning: none}}, published: {scannet: [20.85], s3dis: [19.28]}}
    - {name: With both, published: {scannet: [21.59], s3dis: [20.42]}}

losses:
  title: The estimator's loss terms
  method: paper-method
  rows:
    - {name: SL, set: {calibration: {divergence_weight: 0, binary_weight: 0}}}
    - {name: SL + DL, set: {calibration: {binary_weight: 0}}}
    - {name: SL + BL, set: {calibration: {divergence_weight: 0}}}
    - {name: SL + DL + BL}

tuning:
  title: A random tuning vector
  method: paper-method
  rows:
    - {name: No tuning, set: {decoder: {tuning: none}}}
    - {name: Random vector, set: {decoder: {tuning: random}}}
    - {name: Scene composition}

lambda:
  title: The weights of the estimator's losses
  method: paper-method
  grid:
    calibration.divergence_weight: [0.005, 0.05, 0.5]
    calibration.binary_weight: [0.005, 0.01, 0.1, 0.5]

eta:
  title: Fixed against dynamic calibration
  method: paper-method
  f1: true
  rows: [{name: Dynamic}]
  grid:
    calibration.eta: [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
  grid_set: {calibration: {method: fixed}}

knowledge:
  title: What each kind of knowledge buys
  rows:
    - {name: names, set: &names {setting: names}}
    - {name: described, set: {setting: described}}
    - {name: transductive, set: {setting: transductive}}
    - {name: names + 5 clicks a class, set: *names, clicks: 5}
    - {name: names + 20 clicks a class, set: *names, clicks: 20}

ideas:
  title: What each of our additions is worth
  rows:
    - {name: names, set: *names}
    - {name: "names, evidential η for novelty", set: {<<: *names, calibration: {method: evidential}}}
    - {name: "names, no segments", set: {<<: *names, calibration: {segments: false}}}
    - {name: "names, no word affinity", set: {<<: *names, calibration: {word_weight: 0}}}
    - {name: "names, no synthetic features", set: {<<: *names, calibration: {synthetic_weight: 0}}}
    - {name: "names, no local reference", set: {<<: *names, calibration: {local_reference: false}}}
    - {name: described, set: {setting: described}}
    - {name: "described, no lean toward novelty", set: {setting: described, calibration: {novelty_slope: 0}}}
    - {name: transductive, set: {setting: transductive}}
    - {name: "transductive, no self-training", set: {setting: transductive, synthesis: {self_training_rounds: 0}}}
