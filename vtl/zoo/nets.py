"""The train_val net of a recipe."""

from vtl.formats import caffe_pb2 as pb
from vtl.zoo import backbones, fitted
from vtl.zoo.architectures import BACKBONES, FC6, PLAIN_NETS
from vtl.zoo.base_net import add_base
from vtl.zoo.builder import Builder, gaussian
from vtl.zoo.recipe import Recipe

TEST_BATCH = 50


def _add_data(net: Builder, recipe: Recipe) -> None:
    transform = pb.TransformationParameter(crop_size=recipe.crop)
    if recipe.mirror:
        transform.mirror = True
    if recipe.base:
        transform.mean_value.extend(recipe.base.mean_values)
        transform.scale = recipe.base.scale
    elif recipe.net in BACKBONES:
        transform.mean_value.extend(backbones.MEAN_BGR)
    else:
        transform.mean_file = str(recipe.train_data.mean)
    if recipe.crop:
        net.comment("Training takes random mirrored crops, and testing the central one.")
    elif not recipe.mirror:
        net.comment("With neither crop_size nor mirror, the frozen layers need to run only once.")
    net.data("TRAIN", recipe.train_data.database("train"), recipe.batch, transform)
    if recipe.fitted:
        fitted.add_companions(net, recipe.fitted, "TRAIN", recipe.train_data, recipe.batch)
        return  # `vtl eval` scores its test videos, if it has any
    transform.ClearField("mirror")
    if recipe.crop:
        transform.mirror = False
    net.data("TEST", recipe.test_data.database("test"), min(recipe.batch, TEST_BATCH), transform)


def _add_classifier(net: Builder, recipe: Recipe) -> None:
    data, rate = recipe.data_size, recipe.classifier_rate
    parts = [f"{data.classes} classes"]
    if data.kind == "videos":
        parts.append("the background (videos with no label)")
    if data.image_classes:
        parts.append(f"{data.image_classes} image classes")
    net.comment(f"Classifier: {', then '.join(parts)}.")
    scores = net.dense(recipe.classifier, data.units, recipe.classifier_std, bias=0, rate=rate)
    if recipe.fitted and recipe.fitted.has_several_labels:
        net.add("loss", "SigmoidCrossEntropyLoss", bottom=[scores, fitted.LABELS])
        net.add("drop_first_label", "Silence", bottom=["label"], top=[])
        return
    net.add("accuracy", "Accuracy", bottom=[scores, "label"], include=[{"phase": "TEST"}])
    net.add("loss", "SoftmaxWithLoss", bottom=[scores, "label"])


def _add_plain_body(net: Builder, recipe: Recipe) -> None:
    for index, conv in enumerate(PLAIN_NETS[recipe.net, recipe.size], 1):
        net.comment(f"Convolution {index}, on {net.shape}")
        bias = 0.1 if index in (2, 4, 5) else 0
        net.conv(f"conv{index}", *conv[:5], filler=gaussian(0.01), bias=bias)
        net.relu(f"relu{index}")
        if conv.pool:
            net.max_pool(f"pool{index}", conv.pool)
        if conv.lrn:
            net.add(f"norm{index}", "LRN", lrn_param={"local_size": 5, "alpha": 1e-4, "beta": 0.75})
    net.comment(f"Fully connected layers, on {net.shape}")
    for index, units in ((6, FC6), (7, recipe.fc7)):
        net.dense(f"fc{index}", units, std=0.005, bias=0.1)
        net.relu(f"relu{index}")
        net.add(f"drop{index}", "Dropout", in_place=True, dropout_param={"dropout_ratio": 0.5})


def train_val(recipe: Recipe) -> Builder:
    """Build the net, from its data layers to its loss."""
    net = Builder(recipe.crop or recipe.size, frozen=recipe.policy == "fc")
    _add_data(net, recipe)
    if recipe.policy == "fc":
        net.comment("Policy fc: lr_mult 0 freezes the weights and the bias of every convolution.")
    if recipe.base:
        add_base(net, recipe.base)
    elif recipe.net in BACKBONES:
        backbones.add_backbone(net, recipe.net, learn_statistics=recipe.starting_weights is None)
    else:
        _add_plain_body(net, recipe)
    if recipe.fitted:
        fitted.add_evidence(net, recipe.fitted)
    _add_classifier(net, recipe)
    return net
