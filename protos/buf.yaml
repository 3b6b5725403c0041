version: v2
lint:
  use: [STANDARD]
  ignore: [turboroom/api/kubelet]  # Their names are not ours to choose.
breaking:
  use: [FILE]
