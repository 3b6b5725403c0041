# Two Intel Xeon 6776P, with PCT off. The figures are published ones (docs/hardware.md), except
# those marked synthetic. The core ids, which count from 0 in each punit, are synthetic too.
version: 1
interface: tpmi
level: 1
freq_mhz: {min: 800, base: 2300, turbo: 4600, all_core_turbo: 3600, lp_clip: 2300}
punits:
  - package: 0
    id: 0
    cpus: 0-31
    siblings: 128-159
    tf_buckets: &buckets
      - {cores: 8, mhz: 4600}
      - {cores: 12, mhz: 4200}  # synthetic
      - {cores: 16, mhz: 3900}  # synthetic
  - package: 0
    id: 1
    cpus: 32-63
    siblings: 160-191
    tf_buckets: *buckets
  - {package: 0, id: 3}  # An IO die; its id is synthetic.
  - {package: 0, id: 4}  # An IO die; its id is synthetic.
  - package: 1
    id: 0
    cpus: 64-95
    siblings: 192-223
    tf_buckets: *buckets
  - package: 1
    id: 1
    cpus: 96-127
    siblings: 224-255
    tf_buckets: *buckets
  - {package: 1, id: 3}  # An IO die; its id is synthetic.
  - {package: 1, id: 4}  # An IO die; its id is synthetic.
