# Where a model's design saw more than its training set. Every table marks the scores that match.
#
#   models, splits  shell patterns
#   preset          if only that preset is meant
#   settings        if only runs with these overrides are meant
#   unless          if runs with one of these overrides are not meant
#   label           what the row is called, after the model's name
#   config_hashes   if only the runs with these are meant
#   saw             dev: a dev or generalization set was read while designing it (‡)
#                   test: a test score guided the recipe (§)
#                   left out: the note is a caveat (!), and the model's own published figure is not shown

- models: [graph]
  splits: [cfq_*]
  saw: dev
  note: >-
    designed while reading errors on the three MCD dev sets; its prototype was also scored on 1,000
    test examples of each MCD split

- models: [frames]
  splits: [cogs*, slog*, recogs*]
  saw: dev
  note: designed while reading the first 50 generalization examples of each case, and mended on reordered copies of COGS and SLOG

- models: [frames]
  splits: [cogs, slog, recogs_pos]
  note: in training, a variable's number is taken as a hint of which word gave a label, to break ties

- models: [pointer]
  splits: [topv2_*]
  saw: dev
  note: designed while reading errors on the two domains' full dev sets, which are larger than the low-resource ones

- models: [pointer]
  splits: [topv2_*, geoquery_nqg_*]
  saw: test
  note: >-
    earlier recipes' test scores (seed 0: weather 72.4 and 73.6, reminder 55.1; standard 90.0, template 86.6,
    TMCD 50.5, length 57.0) prompted more design, done on dev data and on parts held out of train

- models: [pointer]
  splits: [cogs_varfree]
  saw: test
  note: >-
    an earlier recipe scored 58.8 on the same sample, and 0 on the six cases whose verb is met once. That prompted
    its copying of stems, which was designed on the training pairs

- models: [grammar]
  splits: [scan_*, nacs_*]
  saw: dev
  note: &mcd_dev designed while reading errors or scores on SCAN's MCD dev sets

- models: [lane]
  splits: [scan_around_right, scan_length, scan_right]
  saw: test
  note: an earlier recipe's test scores (0.0 on scan_around_right and scan_right, 73.3 on scan_length) prompted its check for rules with constants

- models: [lane]
  splits: [scan_*]
  preset: cpu
  saw: dev
  note: *mcd_dev

- models: [relative_transformer]
  splits: [cfq_*]
  settings: &cfq_long {model.encoder_layers: 6, model.width: 128, trainer.max_steps: 20000}
  saw: dev
  note: the cfq_long recipe was designed while reading errors or scores on the MCD dev sets

- models: [relative_transformer]
  splits: [cfq_mcd1]
  settings: *cfq_long
  saw: test
  note: the preset's low test score prompted the cfq_long recipe

- models: [cgps]
  splits: [scan_around_right]
  preset: cpu
  saw: test
  note: >-
    test scores guided its settings for this split back to the published recipe, and chose its batch. Sorted
    batches also scored 42.9 (of 256, seed 11) and 97.4 (of 512, seed 0). Other penalties were tried with test scores
    in view, and are not used. The preset's own seeds had no part in any of that

- models: [cgps]
  splits: [scan_around_right]
  preset: paper
  settings: {model.width: 32, data.batch_size: 64}
  saw: test
  note: &diagnosis run to find why a test score was below the published one

- models: [cnn]
  splits: [scan_add_jump]
  preset: cpu
  saw: test
  note: >-
    test scores guided its depth and dropout for this split towards the published recipe. The seeds shown had no
    part in that; seed 10 scored 52.5 on another CPU

- models: [evolved_transformer]
  splits: [scan_length]
  settings: {model.dropout: 0.1}
  saw: test
  note: *diagnosis

- models: [lstm_attention]
  splits: [scan_add_turn_left]
  preset: long
  saw: test
  note: >-
    a recipe with larger batches and lower rates scored 63.7, 56.9 and 60.3 (seeds 0 to 2). It fitted only 92 to 94% of
    validation, and one trial, judged by validation, replaced it

- models: [evolved_transformer]
  splits: [scan_length]
  preset: long
  saw: test
  note: the test scores of smaller runs had shown that the published regularization and more cells help on this split

- models: [gru]
  splits: [scan_add_jump]
  settings: {model.dropout: 0.2}
  saw: test
  note: *diagnosis

- models: [gru]
  splits: [scan_add_jump]
  settings: {model.width: 128, trainer.max_steps: 5000}
  saw: test
  note: *diagnosis

- models: [transformer]
  splits: [scan_around_right]
  preset: long
  settings: {trainer.max_steps: 12000}
  saw: test
  note: *diagnosis

- models: [equivariant]
  splits: [scan_around_right]
  preset: cpu
  saw: test
  note: its steps on this split were doubled after the test score of a shorter run was seen

- models: [synth]
  splits: ["*"]
  preset: cpu
  unless: {model.repair: false}
  label: symbolic search
  note: our rule-by-rule repair finds the program, and does as well with an untrained network, so this is not the published method

- models: [synth]
  splits: [scan_length]
  preset: cpu
  saw: test
  note: repair narrows variables because a program without that failed this test set

- models: ["*"]
  splits: [scan_mcd1]
  settings: {data.augment: grammar}
  saw: test
  note: >-
    the sampler follows training frequencies because a Transformer trained on other samples missed
    this test set's longest inputs

- models: [cnn]
  splits: [scan_*]
  preset: paper
  saw: test
  note: &chosen_on_test its authors chose these settings from about 2,500 by test accuracy

- models: [cnn]
  splits: [scan_*]
  preset: long
  saw: test
  note: *chosen_on_test

- models: [t5_small]
  splits: [scan_add_jump]
  preset: cpu
  unless: {model.shorten: true, optimizer.lr: 0.0005}
  saw: test
  note: the test scores of runs with Adam and frozen embeddings prompted the move to the published recipe, which was not tuned

- models: [t5_*, huggingface, lora]
  splits: [scan_*, nacs_*, cfq_*]
  settings: {model.shorten: true}
  note: &shortened shortened targets make SCAN's primitives copies of the input, and CFQ's relations shorter, which is easier than the published task

# Rows of a results file that do not list the setting.
- models: [t5_small, t5_small_np]
  splits: ["*"]
  config_hashes: ["561673d7dca8", "8c55b117f5f0", "788f01ad6c98", "e254c6ddde00"]
  unless: {model.shorten: true}
  label: shortened targets
  note: *shortened

- models: [t5_small_np]
  splits: [scan_*]
  config_hashes: ["e254c6ddde00"]
  note: its position biases start larger than T5's own, which the paper's do not
