# A part with CP, at a performance level that has neither TF nor BF.
version: 1
freq_mhz: {min: 800, base: 2000, turbo: 2700, all_core_turbo: 2700}
punits:
  - {package: 0, id: 0, cores: [0-3, 4-7, 8-11, 12-15]}
  - {package: 0, id: 1, cores: [16-19, 20-23, 24-27, 28-31]}
  - {package: 0, id: 3}
