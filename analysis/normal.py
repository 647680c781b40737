"""Constants of the normal distribution."""

Z95 = 1.959964  # 95% of it lies within this many SDs of the mean
MAD_TO_SD = 1.4826
