# The study behind docs/findings.md. It is sized for two cores; on a GPU, delete the last four lines.
preset: camels-gb-transfer
targets: {sample: 24, seed: 0}
experiments: [NTL, ASTL, SS1, PS-All-1, FS1, CMI1, RND1]
members: 1
grid: {hidden_size: 32, dropout: 0.2, sequence_length: 180, learning_rate: 1e-2}
pre_training: {steps: 300}
fine_tuning: {learning_rates: [1e-3, 3e-3]}
