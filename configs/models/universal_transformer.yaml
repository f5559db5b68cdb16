cpu:
  model: {width: 64, heads: 4, feed_forward: 128, encoder_layers: 3, decoder_layers: 3}
  trainer: {max_steps: 2500, precision: fast}

# Keysers et al. 2020.
paper:
  model: {width: 256, heads: 4, feed_forward: 512, encoder_layers: 4, decoder_layers: 4,
          dropout: 0.1, label_smoothing: 0.1, beam_size: 4, as_published: true}
  data: {batch_tokens: 2048}
  optimizer: {lr: 0.00157, betas: [0.9, 0.997], eps: 1.0e-9, warmup_steps: 8000,
              schedule: inverse_sqrt}

# The published regularization, at the size and length that two cores allow.
long:
  model: {width: 128, heads: 4, feed_forward: 256, encoder_layers: 4, decoder_layers: 4,
          dropout: 0.1, label_smoothing: 0.1, as_published: true}
  data: {batch_size: 64, sort_pool: 1}
  optimizer: {lr: 0.002, matrix_lr: 0.004, betas: [0.9, 0.997], weight_decay: 0.05,
              warmup_steps: 400, hold_steps: 2000}
  trainer: {max_steps: 12000, val_every: 2000}
  benchmarks:
    scan: &short
      model: {width: 96, feed_forward: 192}
      optimizer: {warmup_steps: 100, hold_steps: 1500}
      trainer: {max_steps: 3000, val_every: 1000}
    nacs: *short

smoke:
  model: {width: 16, heads: 2, feed_forward: 32}
