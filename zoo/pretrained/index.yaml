cgps-cfq_mcd1:
  command: compzoo train --model cgps --split cfq_mcd1 --preset long --seed 0
  hardware: AMD EPYC, 1 thread, bfloat16 products
  test_exact_match: 0.1814
  val_exact_match: 0.933
cgps-scan_add_jump:
  command: compzoo train --model cgps --split scan_add_jump --preset cpu --seed 0
  hardware: AMD EPYC, 1 thread
  test_exact_match: 0.992344
  val_exact_match: 0.998
cnn-scan_mcd1:
  command: compzoo train --model cnn --split scan_mcd1 --preset cpu --seed 0
  hardware: AMD EPYC, 1 thread
  test_exact_match: 0.016268
  val_exact_match: 1.0
equivariant-scan_mcd1:
  command: compzoo train --model equivariant --split scan_mcd1 --preset cpu --seed 0
  hardware: AMD EPYC, 1 thread
  test_exact_match: 0.478469
  val_exact_match: 0.997608
evolved_transformer-scan_mcd1:
  command: compzoo train --model evolved_transformer --split scan_mcd1 --preset cpu --seed 0
  hardware: AMD EPYC, 1 thread
  test_exact_match: 0.027751
  val_exact_match: 0.998804
frames-cogs:
  command: compzoo train --model frames --split cogs --preset cpu --seed 0
  hardware: AMD EPYC, 1 thread
  test_exact_match: 1.0
  val_exact_match: 1.0
frames-slog:
  command: compzoo train --model frames --split slog --preset cpu --seed 0
  hardware: AMD EPYC, 1 thread
  test_exact_match: 0.999059
  val_exact_match: 1.0
geca-scan_mcd1:
  command: compzoo train --model geca --split scan_mcd1 --preset cpu --seed 0
  hardware: AMD EPYC, 1 thread
  test_exact_match: 0.060287
  val_exact_match: 0.997608
grammar-nacs_length:
  command: compzoo train --model grammar --split nacs_length --preset cpu --seed 0
  hardware: AMD EPYC, 1 thread
  test_exact_match: 1.0
  val_exact_match: 1.0
grammar-scan_length:
  command: compzoo train --model grammar --split scan_length --preset cpu --seed 0
  hardware: AMD EPYC, 1 thread
  test_exact_match: 1.0
  val_exact_match: 1.0
graph-cfq_mcd1:
  command: compzoo train --model graph --split cfq_mcd1 --preset cpu --seed 0
  hardware: AMD EPYC, 1 thread
  test_exact_match: 0.988636
  val_exact_match: 0.966
gru-scan_mcd1:
  command: compzoo train --model gru --split scan_mcd1 --preset cpu --seed 0
  hardware: AMD EPYC, 1 thread
  test_exact_match: 0.126316
  val_exact_match: 1.0
gru_dep-scan_mcd1:
  command: compzoo train --model gru_dep --split scan_mcd1 --preset cpu --seed 0
  hardware: AMD EPYC, 1 thread
  test_exact_match: 0.275598
  val_exact_match: 1.0
lane-scan_length:
  command: compzoo train --model lane --split scan_length --preset cpu --seed 0
  hardware: AMD EPYC, 1 thread
  test_exact_match: 1.0
  val_exact_match: 1.0
lstm-scan_mcd1:
  command: compzoo train --model lstm --split scan_mcd1 --preset cpu --seed 0
  hardware: AMD EPYC, 1 thread
  test_exact_match: 0.02488
  val_exact_match: 0.998804
lstm_attention-scan_simple:
  command: compzoo train --model lstm_attention --split scan_simple --preset cpu --seed 0
  hardware: AMD EPYC, 1 thread
  test_exact_match: 0.999283
  val_exact_match: 0.998
meta_seq2seq-scan_mcd1:
  command: compzoo train --model meta_seq2seq --split scan_mcd1 --preset cpu --seed 0
  hardware: AMD EPYC, 1 thread
  test_exact_match: 0.048804
  val_exact_match: 1.0
nsen-cfq_mcd1:
  command: compzoo train --model nsen --split cfq_mcd1 --preset long --seed 0
  hardware: AMD EPYC, 1 thread, bfloat16 products
  test_exact_match: 0.084057
  val_exact_match: 0.813
nsen-scan_length:
  command: compzoo train --model nsen --split scan_length --preset cpu --seed 0
  hardware: AMD EPYC, 2 threads
  test_exact_match: 0.0
  val_exact_match: 0.999
nsen-scan_simple:
  command: compzoo train --model nsen --split scan_simple --preset cpu --seed 0
  hardware: AMD EPYC, 1 thread
  test_exact_match: 0.999283
  val_exact_match: 0.999
relative_transformer-scan_mcd1:
  command: compzoo train --model relative_transformer --split scan_mcd1 --preset cpu --seed 0
  hardware: AMD EPYC, 1 thread
  test_exact_match: 0.004785
  val_exact_match: 0.998804
srn-scan_mcd1:
  command: compzoo train --model srn --split scan_mcd1 --preset cpu --seed 0
  hardware: AMD EPYC, 1 thread
  test_exact_match: 0.004785
  val_exact_match: 0.997608
syntactic_attention-scan_mcd1:
  command: compzoo train --model syntactic_attention --split scan_mcd1 --preset cpu --seed 0
  hardware: AMD EPYC, 1 thread
  test_exact_match: 0.190431
  val_exact_match: 1.0
synth-scan_length:
  command: compzoo train --model synth --split scan_length --preset cpu --seed 0 --trainer.init null --trainer.max_steps 5000 --trainer.val_every 2500
  hardware: AMD EPYC, 1 thread
  test_exact_match: 1.0
  val_exact_match: 1.0
transformer-cfq_mcd1:
  command: compzoo train --model transformer --split cfq_mcd1 --preset long --seed 0
  hardware: AMD EPYC, 1 thread, bfloat16 products
  test_exact_match: 0.298546
  val_exact_match: 0.973
transformer-scan_simple:
  command: compzoo train --model transformer --split scan_simple --preset cpu --seed 0
  hardware: AMD EPYC, 1 thread
  test_exact_match: 0.995457
  val_exact_match: 0.995
universal_transformer-scan_mcd1:
  command: compzoo train --model universal_transformer --split scan_mcd1 --preset cpu --seed 0
  hardware: AMD EPYC, 1 thread
  test_exact_match: 0.063158
  val_exact_match: 0.995215
