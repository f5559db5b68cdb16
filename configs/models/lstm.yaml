every_preset:
  model: {cell: lstm}

cpu:
  model: {layers: 2, width: 64, embedding: 32}
  optimizer: {matrix_lr: 0.02}
  trainer: {max_steps: 3000}

# Lake & Baroni 2018, their best model overall.
paper:
  model: {layers: 2, width: 200, embedding: 200, dropout: 0.5, teacher_forcing: 0.5}
  data: {batch_size: 1}
  optimizer: {lr: 0.001, clip: 5.0}
  trainer: {max_steps: 100000, val_every: 5000}

# The published recipe, with 4 examples in a step. Adam's rate grows as the root of the batch.
long:
  based_on: paper
  data: {batch_size: 4}
  optimizer: {lr: 0.002}
  trainer: {max_steps: 25000, val_every: 2500}

smoke:
  model: {width: 32, embedding: 16}
