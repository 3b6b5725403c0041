# Association-only mode, for a machine on which PCT is already set up, such as a DGX B300.
version: 1
cpuClasses:
  - {name: hp, sstClosID: 0}
  - {name: lp, sstClosID: 3}
