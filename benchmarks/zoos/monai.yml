autodoc: [monai.*]
autodoc_arguments:
  "*": >-
    spatial_dims=2, in_channels=1, out_channels=2, num_classes=2, classes=2, pretrained=False,
    channels=(16, 32, 64), strides=(2, 2), in_shape=(1, 64, 64), num_channel_initial=16, depth=3,
    x=torch.randn(1, 1, 64, 64), x_in=torch.randn(1, 1, 64, 64), inputs=torch.randn(1, 1, 64, 64),
    input=torch.randn(1, 1, 64, 64), images=torch.randn(1, 1, 64, 64), extract_levels=(0, 1, 2)
  "*.EfficientNetBN*": model_name="efficientnet-b0"
  "*.FlexibleUNet": backbone="efficientnet-b0"
  "*.SegResNetVAE": input_image_size=(64, 64)
  "*.ResNet": block="basic", layers=[2, 2, 2, 2], block_inplanes=[64, 128, 256, 512], n_input_channels=1
  "*.SENet": block="se_bottleneck", layers=(3, 4, 6, 3), groups=1, reduction=16
  "*.DynUNet": kernel_size=[3, 3, 3], strides=[1, 2, 2], upsample_kernel_size=[2, 2]
  "*UNETR": img_size=64
  "*.ViT*": img_size=64, patch_size=16
  "*.GlobalNet": image_size=[64, 64]
  "*.AutoencoderKL": channels=(32, 64, 64, 64)
  "*FullyConnectedNet": input=torch.randn(1, 4), x=torch.randn(1, 4)
  "*.Generator": x=torch.randn(1, 42, 24)
  "*.AHNet": x=torch.randn(1, 1, 128, 128)
  "*.VQVAE": channels=(96, 96, 192)
  "*.MILModel": x=torch.randn(1, 4, 3, 64, 64)
  "*.DAF3D": x=torch.randn(1, 1, 32, 32, 32)
  "*.RegUNet": extract_levels=(0, 1, 2, 3)
