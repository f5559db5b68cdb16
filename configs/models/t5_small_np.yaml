extends: t5_small

every_preset:
  model: {pretrained: false}

cpu:
  model: {position_spread: 6.0}  # with T5's own start, a short run never learns word order
  # From random weights, the loss stalls at the fine-tuning rate.
  optimizer: {name: adam, lr: 0.0001, clip: 1.0, schedule: linear, warmup_steps: 100,
              hold_steps: 1200}
  trainer: {max_steps: 3000, val_every: 3000}
