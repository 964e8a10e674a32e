"""The operation picture, which shows what autograd recorded."""
