every_preset:
  model: {cell: lstm, attention: after, heads: 4, reverse_source: true}

cpu:
  model: {width: 64, embedding: 32}
  trainer: {precision: fast}

# Keysers et al. 2020.
paper:
  model: {layers: 2, width: 512, embedding: 512, dropout: 0.4, label_smoothing: 0.1, beam_size: 4,
          tensor2tensor: true}
  data: {batch_tokens: 2048}
  optimizer: {lr: 6.0e-5, betas: [0.85, 0.997], eps: 1.0e-6, clip: 2.0, warmup_steps: 100}
  benchmarks:
    # Kim & Linzen 2020's one-way LSTM, without their early stopping.
    cogs:
      model: {heads: 1, reverse_source: false, dropout: 0.1, label_smoothing: 0.0, loss_per: sequence,
              tensor2tensor: false}
      data: {batch_tokens: null, batch_size: 128}
      optimizer: {lr: 0.0014, betas: [0.9, 0.998], eps: 1.0e-9, clip: 5.0, warmup_steps: 4000,
                  schedule: inverse_sqrt}
      trainer: {max_steps: 30000, accumulate: 4}

# The published form, at the size and length that two cores allow, with less dropout to match.
long:
  model: {layers: 2, width: 128, embedding: 128, dropout: 0.2, label_smoothing: 0.1,
          tensor2tensor: true}
  data: {batch_size: 64, sort_pool: 4}
  optimizer: {lr: 0.002, matrix_lr: 0.005, weight_decay: 0.03, hold_steps: 1500}
  trainer: {max_steps: 12000, val_every: 2000}
  benchmarks:
    scan: &short
      data: {batch_size: 32}
      optimizer: {lr: 0.004, matrix_lr: 0.01, hold_steps: 1000}
      trainer: {max_steps: 3000, val_every: 1000}
    nacs: *short
    cogs:
      model: {heads: 1, reverse_source: false, label_smoothing: 0.0}
      data: {batch_size: 128, sort_pool: 16}
      optimizer: {lr: 0.003, hold_steps: 1800}
      trainer: {max_steps: 3000, val_every: 500}

smoke:
  model: {width: 32, embedding: 16}
