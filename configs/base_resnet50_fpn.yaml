# Detectron2's Faster R-CNN on ImageNet ResNet-50 with an FPN, for a GPU.
MODEL:
  WEIGHTS: detectron2://ImageNetPretrained/MSRA/R-50.pkl
  BACKBONE:
    NAME: build_resnet_fpn_backbone
  RESNETS:
    OUT_FEATURES: [res2, res3, res4, res5]
  FPN:
    IN_FEATURES: [res2, res3, res4, res5]
  ANCHOR_GENERATOR:
    SIZES: [[32], [64], [128], [256], [512]]
  RPN:
    IN_FEATURES: [p2, p3, p4, p5, p6]
    PRE_NMS_TOPK_TRAIN: 2000
    POST_NMS_TOPK_TRAIN: 1000
    PRE_NMS_TOPK_TEST: 1000
    POST_NMS_TOPK_TEST: 1000
  ROI_HEADS:
    NAME: ClassDistROIHeads
    IN_FEATURES: [p2, p3, p4, p5]
  ROI_BOX_HEAD:
    NAME: FastRCNNConvFCHead
    NUM_FC: 2
    POOLER_RESOLUTION: 7
INPUT:
  MIN_SIZE_TRAIN: [640, 672, 704, 736, 768, 800]
SOLVER:
  BASE_LR: 0.02
  WARMUP_ITERS: 500
  STEPS: []
  MAX_ITER: 40000
  CHECKPOINT_PERIOD: 1000
SEMISUPNET:
  BURN_UP_STEP: 20000
