cpu:
  model: {width: 64, heads: 4, feed_forward: 128}
  data: {sort_pool: 4}
  optimizer: {matrix_lr: 0.005}
  trainer: {precision: fast}
  benchmarks:
    nacs:
      trainer: {max_steps: 4000}

# Keysers et al. 2020.
paper:
  model: {width: 128, heads: 16, feed_forward: 2048, encoder_layers: 2, decoder_layers: 2,
          dropout: 0.1, label_smoothing: 0.1, beam_size: 4, as_published: true}
  data: {batch_tokens: 4096}
  optimizer: {lr: 0.00126, betas: [0.9, 0.997], eps: 1.0e-9, warmup_steps: 4000,
              schedule: inverse_sqrt}
  benchmarks:
    # Kim & Linzen 2020, without their early stopping.
    cogs:
      model: {width: 512, heads: 4, feed_forward: 512, loss_per: sequence}
      data: {batch_tokens: null, batch_size: 128}
      optimizer: {lr: 0.0014, betas: [0.9, 0.998]}
      trainer: {max_steps: 30000, accumulate: 4}

# The published regularization, at the size and length that two cores allow.
long:
  model: {width: 128, heads: 8, feed_forward: 512, encoder_layers: 2, decoder_layers: 2,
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

smoke:
  model: {width: 16, heads: 2, feed_forward: 32}
