autodoc: [segmentation_models_pytorch.*]
autodoc_arguments:
  "*": encoder_weights=None, x=torch.randn(1, 3, 224, 224)
