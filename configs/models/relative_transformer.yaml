cpu:
  model: {width: 64, heads: 4, feed_forward: 128, encoder_layers: 3, decoder_layers: 3}
  trainer: {precision: fast}
  benchmarks:
    cfq:
      model: {width: 96, feed_forward: 192, encoder_layers: 3, decoder_layers: 2}
      optimizer: {hold_steps: 1000, weight_decay: 0.03}
      trainer: {max_steps: 4000, val_every: 1000}

# Csordás et al. 2021. Their settings for SCAN serve every benchmark but CFQ and COGS.
paper:
  model: {width: 128, heads: 8, feed_forward: 256, encoder_layers: 3, decoder_layers: 3,
          dropout: 0.1, as_published: true}
  data: {batch_size: 256}
  optimizer: {lr: 0.001, clip: 5.0}
  trainer: {max_steps: 50000}
  benchmarks:
    cfq:
      model: {width: 256, heads: 4, feed_forward: 512, encoder_layers: 6, decoder_layers: 6}
      data: {batch_size: 2048}
      optimizer: {lr: 0.00157, clip: 1.0, warmup_steps: 8000, schedule: inverse_sqrt}
      trainer: {max_steps: 35000}
    cogs:
      model: {width: 512, heads: 4, feed_forward: 512, encoder_layers: 2, decoder_layers: 2,
              shared: false}
      data: {batch_size: 128}
      optimizer: {lr: 1.0e-4, clip: 1.0}

# The published regularization, at the size and length that two cores allow.
long:
  model: {width: 128, heads: 8, feed_forward: 256, encoder_layers: 3, decoder_layers: 3,
          dropout: 0.1, label_smoothing: 0.1, as_published: true}
  data: {batch_size: 64, sort_pool: 1}
  optimizer: {lr: 0.002, matrix_lr: 0.004, betas: [0.9, 0.997], weight_decay: 0.05,
              warmup_steps: 400, hold_steps: 2000}
  trainer: {max_steps: 12000, val_every: 2000}
  benchmarks:
    scan: &short
      optimizer: {warmup_steps: 100, hold_steps: 1500}
      trainer: {max_steps: 3000, val_every: 1000}
    nacs: *short
    cogs:
      model: {heads: 4, encoder_layers: 2, decoder_layers: 2, shared: false, label_smoothing: 0.0}
      optimizer: {hold_steps: 7000}
      trainer: {max_steps: 11000, val_every: 1000}

smoke:
  model: {width: 16, heads: 2, feed_forward: 32}
