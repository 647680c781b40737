# For a short simulated session. These limits are too lax, and these draws too few, for a study.
format_version: 1
erps: {min_trials: 5}
onsets: {resamples: 10000}
joint_abc: {draws: 2000, models: [AV]}
