name: napari-texdip
display_name: TexDIP
categories: [Image Processing]
contributions:
  commands:
    - id: napari-texdip.denoise
      title: Denoise with TexDIP
      python_name: napari_texdip.plugin.widget:DenoiseWidget
    - id: napari-texdip.cells
      title: Noisy cells
      python_name: napari_texdip.sample:sample_data
  widgets:
    - command: napari-texdip.denoise
      display_name: Denoise
  sample_data:
    - command: napari-texdip.cells
      key: cells
      display_name: Noisy cells
  menus:
    napari/layers/filter:
      - command: napari-texdip.denoise
