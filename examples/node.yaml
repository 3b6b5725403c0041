# Managed mode: Turboroom switches PCT on and programs both classes.
version: 1
cpuClasses:
  - name: hp
    pctPriority: high
    pctMinFreq: base
    pctMaxFreq: turbo
    publishExtendedResource: true  # Offered to pods, with --kubelet.
  - name: lp
    pctPriority: low
    pctMinFreq: min
    pctMaxFreq: base
