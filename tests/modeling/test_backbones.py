import pytest
import torch
import torchvision

from class_dist import UserError
from class_dist.modeling.backbones import VGG16, ResNet18
from class_dist.pretrained import load_pretrained

RESNET, VGG = "timm/resnet18.a1_in1k", "timm/vgg16.tv_in1k"


def pixels():
    return torch.randn(1, 3, 64, 96, generator=torch.Generator().manual_seed(0))


def test_vgg_computes_imagenets_features_at_stride_16():
    reference = torchvision.models.vgg.make_layers(torchvision.models.vgg.cfgs["D"])
    published = load_pretrained(VGG)
    reference.load_state_dict({k[9:]: v for k, v in published.items() if k.startswith("features")})
    backbone = VGG16(weights=VGG, out_features=["vgg4"], freeze_at=0)
    found = backbone(pixels())["vgg4"]
    assert found.shape == (1, 512, 4, 6) and backbone.output_shape()["vgg4"].stride == 16
    assert torch.equal(found, reference[:-1](pixels()))
    assert all(parameter.requires_grad for parameter in backbone.parameters())


def test_resnet_with_folded_norms_computes_imagenets_features():
    net = torchvision.models.resnet18().eval()
    net.load_state_dict(load_pretrained(RESNET))
    expected = torch.nn.Sequential(*list(net.children())[:7])(pixels())
    backbone = ResNet18(weights=RESNET, out_features=["res3", "res4"], freeze_at=2).train()
    torch.testing.assert_close(backbone(pixels())["res4"], expected, atol=1e-3, rtol=1e-3)
    learnt = {name.split(".")[0] for name, p in backbone.named_parameters() if p.requires_grad}
    assert learnt == {"res3", "res4"}


def test_the_wrong_weights_are_an_error():
    with pytest.raises(UserError, match="do not fit"):
        VGG16(weights=RESNET, out_features=["vgg4"], freeze_at=0)
    with pytest.raises(UserError, match="absent.safetensors"):
        VGG16(weights="absent.safetensors", out_features=["vgg4"], freeze_at=0)
