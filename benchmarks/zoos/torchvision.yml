autodoc: [torchvision.models.*]
autodoc_arguments:
  "*": x=torch.randn(1, 3, 224, 224)
  "*.googlenet": init_weights=False
  "*.inception_v3": init_weights=False, x=torch.randn(1, 3, 299, 299)
