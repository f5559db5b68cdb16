extends: huggingface

every_preset:
  model: {name: google-t5/t5-small}
  data: {eval_batch_size: 64}  # the decoding cache takes 25 kB a token and beam
  benchmarks:
    scan:
      model: {prompt: "executescancommand: {input}"}

# On the benchmarks of Furrer et al. 2020, their recipe with fewer and smaller steps.
cpu:
  benchmarks:
    scan: &published
      model: {dropout: 0.1, freeze_embeddings: false, beam_size: 4}
      optimizer: {name: adafactor, lr: 0.001, clip: null, schedule: constant, warmup_steps: 0}
      # Only at the end: a half-trained network's beams run on to the limit, which takes longer
      # than the steps between validations.
      trainer: {val_every: 1900}
    nacs: *published
    cfq: *published

paper:
  model: {beam_size: 4}
  benchmarks:
    cfq:
      trainer: {max_steps: 262144}  # not in the paper; its code's README assumes this many

# T5's tokenizer and layers, but tiny and untrained.
smoke:
  model:
    pretrained: false
    template: google-t5/t5-small
    architecture: {d_model: 32, d_ff: 64, d_kv: 16, num_heads: 2, num_layers: 1,
                   num_decoder_layers: 1}
  optimizer: {lr: 0.01}
