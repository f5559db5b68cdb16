cpu:
  model: {width: 48, heads: 2, feed_forward: 192, encoder_layers: 1, decoder_layers: 1}
  trainer: {precision: fast}

# Furrer et al. 2020, Table 2. It lists 2 layers, but tensor2tensor's preset runs 3 and 4 cells.
paper:
  model: {width: 128, heads: 8, feed_forward: 512, encoder_layers: 3, decoder_layers: 4,
          dropout: 0.1, label_smoothing: 0.1, beam_size: 4, as_published: true}
  data: {batch_tokens: 4096}
  optimizer: {lr: 0.00117, betas: [0.9, 0.997], eps: 1.0e-9, hold_steps: 4000, schedule: cosine}
  trainer: {max_steps: 100000}

# The published regularization, at the size and length that two cores allow.
long:
  model: {width: 96, heads: 6, feed_forward: 384, encoder_layers: 2, decoder_layers: 2,
          dropout: 0.1, label_smoothing: 0.1, as_published: true}
  data: {batch_size: 64, sort_pool: 1}
  optimizer: {lr: 0.002, matrix_lr: 0.004, betas: [0.9, 0.997], weight_decay: 0.05,
              warmup_steps: 400, hold_steps: 2000}
  trainer: {max_steps: 12000, val_every: 2000}
  benchmarks:
    scan: &short
      model: {width: 64, heads: 4, feed_forward: 256}
      optimizer: {warmup_steps: 100, hold_steps: 1500}
      trainer: {max_steps: 3000, val_every: 1000}
    nacs: *short

smoke:
  model: {width: 16, heads: 2, feed_forward: 32}
