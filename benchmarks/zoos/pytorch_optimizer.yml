autodoc: [pytorch_optimizer.*]
autodoc_arguments:
  "*": >-
    y_pred=torch.rand(4, 3), y_true=torch.rand(4, 3).round(), t1=0.8, t2=1.2,
    predictions=torch.randn(4, 3), targets=torch.tensor([0, 2, 1, 0])
  "*_score": output=torch.rand(4, 3), target=torch.ones(4, 3)
  "*.bi_tempered_logistic_loss": activations=torch.randn(4, 3), labels=torch.tensor([0, 2, 1, 0])
  "*.BinaryBiTempered*": predictions=torch.randn(4, 1), targets=torch.ones(4, 1)
  "*.FocalCosineLoss": y_true=torch.tensor([0, 2, 1, 0])
  "*.LDAMLoss": num_class_list=[50, 30, 20], y_true=torch.tensor([0, 2, 1, 0])
  "*.JaccardLoss": mode="multilabel"
