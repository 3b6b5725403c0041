version: 1
cpuClasses:
  - {name: hp, pctPriority: high, pctMinFreq: base, pctMaxFreq: turbo}
  - {name: lp, pctPriority: low, pctMinFreq: min, pctMaxFreq: base}
