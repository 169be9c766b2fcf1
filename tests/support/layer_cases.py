"""Small nets that show each layer's forward and backward pass: chosen ones, and drawn ones."""

from vtl.formats.deploy import input_layer

SHAPES = {
    "x": (3, 4, 9, 8),
    "y": (3, 4, 9, 8),
    "z": (3, 4, 9, 8),
    "row": (3, 4),
    "label": (3,),
    "flag": (3, 1),
    "other": (3, 4),
    "chance": (3, 4),
    "matrix": (4, 4),
    "map": (3, 9, 8),
    "small": (2, 3, 5, 4),
    "line": (2, 4, 7),
    "cube": (2, 2, 5, 4, 6),
    "hyper": (2, 2, 3, 4, 3, 4),
    "cont": (3, 4),
    "h": (1, 4, 5),
    "c": (1, 4, 5),
    "gates": (1, 4, 20),
    "frames": (3, 4, 2, 3),
    "tokens": (3, 5, 24),
    "queries": (3, 2, 12),
    "query": (3, 12),
}


def ours(kind, bottoms, settings=""):
    """A row for a layer of vtl_layers.py."""
    named = f'module: "vtl_layers" layer: "{kind}" param_str: "{settings}"'
    return ("Python", bottoms, f"python_param {{ {named} }}")


# Type, bottoms, settings. A type that ends in * runs in the TEST phase.
ROWS = [
    ours("LayerNorm", "tokens"),
    ours("LayerNorm", "row", "eps=0.1"),
    ours("GELU", "tokens"),
    ours("GELU", "x", "approximate=tanh"),
    ours("PatchTokens", "x", "grid=5 class_token=1"),
    ours("PatchTokens", "x", "grid=13"),
    ours("PatchTokens", "x", "grid=9"),
    ours("SelectToken", "tokens", "index=-1"),
    ours("Attention", "tokens", "heads=2"),
    ours("Attention", "queries tokens", "heads=3"),
    ours("Attention", "query tokens"),
    ours("AttentionPool", "tokens", "heads=4"),
    ("Convolution", "x", "convolution_param { num_output: 6 kernel_size: 3 stride: 2 pad: 1 group: 2 }"),
    ("Convolution", "x", "convolution_param { num_output: 2 kernel_h: 3 kernel_w: 2 stride_h: 2 stride_w: 1 pad_h: 1 bias_term: false }"),
    ("Convolution", "x y", 'top: "b" convolution_param { num_output: 2 kernel_size: [2, 3] dilation: 2 }'),
    ("InnerProduct", "x", "inner_product_param { num_output: 5 }"),
    ("InnerProduct", "x", "inner_product_param { num_output: 5 axis: 2 transpose: true bias_term: false }"),
    ("Pooling", "x", "pooling_param { pool: MAX kernel_size: 3 stride: 2 }"),
    ("Pooling", "x", "pooling_param { pool: MAX kernel_size: 2 stride: 2 pad: 1 }"),
    ("Pooling", "x", "pooling_param { pool: MAX kernel_size: 3 stride: 3 pad: 2 }"),
    ("Pooling", "x", "pooling_param { pool: AVE kernel_size: 3 stride: 2 pad: 1 }"),
    ("Pooling", "x", "pooling_param { pool: AVE kernel_size: 4 stride: 3 pad: 3 }"),
    ("Pooling", "x", "pooling_param { pool: AVE kernel_h: 2 kernel_w: 3 stride: 2 }"),
    ("Pooling", "x", "pooling_param { pool: AVE global_pooling: true }"),
    ("Pooling", "x", "pooling_param { pool: MAX global_pooling: true }"),
    ("ReLU", "x", ""),
    ("ReLU", "x", "relu_param { negative_slope: 0.2 }"),
    ("PReLU", "x", ""),
    ("PReLU", "x", "prelu_param { channel_shared: true }"),
    ("Sigmoid", "x", ""),
    ("TanH", "x", ""),
    ("Power", "x", "power_param { power: 2 scale: 0.5 shift: 1 }"),
    ("Power", "x", "power_param { scale: -2 }"),
    ("LRN", "x", "lrn_param { local_size: 3 alpha: 0.7 beta: 0.6 k: 2 }"),
    ("LRN", "x", "lrn_param { local_size: 7 alpha: 1.75 beta: 0.5 k: 1e-6 }"),
    ("LRN", "x", "lrn_param { local_size: 3 alpha: 0.7 k: 2 norm_region: WITHIN_CHANNEL }"),
    ("Dropout*", "x", ""),
    ("BatchNorm", "x", "batch_norm_param { moving_average_fraction: 0.9 }"),
    ("BatchNorm", "row", ""),
    ("BatchNorm", "x", "batch_norm_param { use_global_stats: true eps: 0.01 }"),
    ("BatchNorm*", "x", ""),
    ("Scale", "x", "scale_param { bias_term: true }"),
    ("Scale", "x", "scale_param { axis: 2 num_axes: -1 }"),
    ("Scale", "x", "scale_param { num_axes: 0 }"),
    ("Scale", "x row", "scale_param { axis: 0 }"),
    ("Eltwise", "x y z", "eltwise_param { coeff: [1, -2, 0.5] }"),
    ("Eltwise", "x y z", "eltwise_param { operation: PROD }"),
    ("Eltwise", "x y z", "eltwise_param { operation: MAX }"),
    ("Concat", "x y", ""),
    ("Concat", "x y", "concat_param { axis: -1 }"),
    ("Slice", "x", 'top: "b"'),
    ("Slice", "x", 'top: "b" top: "d" slice_param { axis: 2 slice_point: [2, 7] }'),
    ("Split", "x", 'top: "b"'),
    ("Tile", "x", "tile_param { axis: 2 tiles: 2 }"),
    ("Tile", "flag", "tile_param { tiles: 3 }"),
    ("Flatten", "x", "flatten_param { axis: 1 end_axis: 2 }"),
    ("Reshape", "x", "reshape_param { shape { dim: [0, -1, 6] } }"),
    ("Reshape", "x", "reshape_param { shape { dim: [2, 2] } axis: 1 num_axes: 1 }"),
    ("Slice", "x", 'top: "b" } layer { name: "hush" type: "Silence" bottom: "b"'),
    ("Softmax", "x", ""),
    ("Softmax", "x", "softmax_param { axis: 2 }"),
    ("SoftmaxWithLoss", "row label", "loss_weight: 0.3"),
    ("SoftmaxWithLoss", "row label", "loss_param { ignore_label: 0 }"),
    ("SoftmaxWithLoss", "row label", "loss_param { ignore_label: 0 normalize: false }"),
    ("SoftmaxWithLoss", "row label", "loss_param { normalization: NONE }"),
    ("SigmoidCrossEntropyLoss", "flag label", ""),
    ("SigmoidCrossEntropyLoss", "flag label", "loss_param { ignore_label: 0 normalization: VALID }"),
    ("EuclideanLoss", "x y", "loss_weight: 2"),
    ("Accuracy", "row label", 'top: "b" accuracy_param { top_k: 2 }'),
    ("Accuracy", "row label", "accuracy_param { ignore_label: 0 }"),
    ("Convolution", "line", "convolution_param { num_output: 2 kernel_size: 3 stride: 2 pad: 1 }"),
    ("Convolution", "cube", "convolution_param { num_output: 4 kernel_size: [2, 3, 2] pad: [0, 1, 2] dilation: [2, 1, 1] group: 2 }"),
    ("Convolution", "cube", "convolution_param { num_output: 3 axis: 2 kernel_size: 2 }"),
    ("Convolution", "line", "convolution_param { num_output: 3 axis: 0 kernel_size: 2 }"),
    ("Convolution", "hyper", "convolution_param { num_output: 4 kernel_size: 2 stride: [1, 2, 1, 1] pad: 1 group: 2 }"),
    ("Deconvolution", "x", "convolution_param { num_output: 6 kernel_size: 4 stride: 2 pad: 1 group: 2 }"),
    ("Deconvolution", "cube", "convolution_param { num_output: 1 kernel_size: 2 stride: [1, 2, 3] dilation: 2 bias_term: false }"),
    ("Deconvolution", "hyper", "convolution_param { num_output: 4 kernel_size: 2 stride: [1, 2, 1, 1] group: 2 }"),
    ("Im2col", "x", "convolution_param { kernel_size: [2, 3] stride: 2 pad: [1, 0] dilation: [1, 2] }"),
    ("Im2col", "cube", "convolution_param { kernel_size: 2 }"),
    ("Pooling", "x", "pooling_param { kernel_size: 3 stride: 2 round_mode: FLOOR }"),
    ("Pooling", "x", "pooling_param { pool: AVE kernel_size: 4 stride: 3 pad: 1 round_mode: FLOOR }"),
    ("Pooling", "x", 'top: "b" pooling_param { kernel_size: 3 stride: 2 pad: 1 }'),
    ("SPP", "x", "spp_param { pyramid_height: 3 }"),
    ("SPP", "x", "spp_param { pyramid_height: 2 pool: AVE }"),
    ("SPP", "x", "spp_param { pyramid_height: 1 }"),
    ("AbsVal", "x", ""),
    ("BNLL", "x", ""),
    ("ELU", "x", "elu_param { alpha: 0.4 }"),
    ("Swish", "x", ""),
    ("Swish", "x", "swish_param { beta: 2 }"),
    ("Clip", "x", "clip_param { min: -0.5 max: 1 }"),
    ("Threshold", "x", "threshold_param { threshold: 0.3 }"),
    ("Exp", "x", "exp_param { base: 2 scale: 0.5 shift: 1 }"),
    ("Log", "chance", "log_param { base: 3 scale: 2 shift: 0.5 }"),
    ("Log", "chance", ""),
    ("Dropout", "x", "phase: TEST"),
    ("MVN", "x", "mvn_param { eps: 0.3 }"),
    ("MVN", "row", "mvn_param { across_channels: true }"),
    ("MVN", "x", "mvn_param { normalize_variance: false }"),
    ("BatchNorm", "x", "param { } param { lr_mult: 2 } param { }"),
    ("Bias", "x", ""),
    ("Bias", "x", "bias_param { axis: -2 num_axes: -1 }"),
    ("Bias", "x row", "bias_param { axis: 0 }"),
    ("Scale", "x row", "scale_param { axis: 0 bias_term: true }"),
    ("Reduction", "x", ""),
    ("Reduction", "x", "reduction_param { operation: ASUM axis: 1 coeff: 2 }"),
    ("Reduction", "x", "reduction_param { operation: SUMSQ axis: -1 }"),
    ("Reduction", "x", "reduction_param { operation: MEAN axis: 2 }"),
    ("ArgMax", "x", ""),
    ("ArgMax", "map", "argmax_param { top_k: 3 out_max_val: true }"),
    ("ArgMax", "map", "argmax_param { axis: 1 }"),
    ("ArgMax", "row", "argmax_param { axis: -1 top_k: 2 out_max_val: true }"),
    ("Crop", "x small", "crop_param { offset: [3, 1] }"),
    ("Crop", "x small", "crop_param { axis: 0 offset: 1 }"),
    ("BatchReindex", "x label", ""),
    ("Filter", "x label", "", {"x": (9, 2, 3), "label": (9, 1)}),
    ("Embed", "cont", "embed_param { num_output: 5 input_dim: 3 }"),
    ("Parameter", "", "parameter_param { shape { dim: [2, 3] } }"),
    ("DummyData", "", "dummy_data_param { num: 2 channels: 1 height: 3 width: 2 data_filler { value: 4 } }"),
    ("LSTM", "frames cont", "recurrent_param { num_output: 5 }"),
    ("LSTM*", "frames cont matrix", "recurrent_param { num_output: 5 }"),
    ("LSTM", "frames cont h c", 'top: "b" top: "d" recurrent_param { num_output: 5 expose_hidden: true }'),
    ("RNN", "frames cont matrix", "recurrent_param { num_output: 5 }"),
    ("RNN", "frames cont h", 'top: "b" recurrent_param { num_output: 5 expose_hidden: true }'),
    ("LSTMUnit", "c gates cont", 'top: "b"'),
    ("SoftmaxWithLoss", "x map", "loss_param { ignore_label: 1 normalization: FULL }"),
    ("Accuracy", "x map", ""),
    ("HingeLoss", "row label", ""),
    ("HingeLoss", "row label", "hinge_loss_param { norm: L2 }"),
    ("ContrastiveLoss", "row other label", "contrastive_loss_param { margin: 4 }"),
    ("ContrastiveLoss", "row other label", "contrastive_loss_param { margin: 9 legacy_version: true }"),
    ("MultinomialLogisticLoss", "chance label", ""),
    ("InfogainLoss", "x map matrix", "loss_param { ignore_label: 0 }"),
]  # fmt: skip


# Caffe aborts if it is made to find the gradient of these, or of their indices.
WITHOUT_GRADIENT = ("Accuracy", "ArgMax", "Threshold")
WITH_INDICES = ("BatchReindex", "Filter", "Embed", "InfogainLoss")


def row_net(kind, bottoms, settings, shapes=SHAPES):
    kind, names = kind.rstrip("*"), bottoms.split()
    shapes = {
        name: (1, 4) if (kind, name) == ("LSTMUnit", "cont") else shapes[name] for name in names
    }
    head, wiring = "force_backward: true", " ".join(f'bottom: "{name}"' for name in names)
    lead = tail = ""
    if kind in WITH_INDICES:  # a learned blob before it shows the gradient instead
        head, tail = (
            "",
            'layer { name: "end" type: "Power" bottom: "a" top: "end" loss_weight: 1 power_param { power: 2 } }',
        )
        if kind == "InfogainLoss":
            tail = ""
        if "x" in names:
            lead = 'layer { name: "lead" type: "Bias" bottom: "x" top: "led" bias_param { axis: 0 num_axes: -1 } }'
            wiring = wiring.replace('"x"', '"led"')
    layer = f'layer {{ name: "it" type: "{kind}" {wiring} top: "a" {settings} }}'
    return "\n".join([head, input_layer(shapes) if names else "", lead, layer, tail])


def drawn_row(rng):
    """A layer with random settings, on a bottom of random shape. It may not be a valid one."""

    def number(low, high):
        return int(rng.integers(low, high + 1))

    def numbers(count, low, high):
        return [number(low, high) for _ in range(count if rng.random() < 0.5 else 1)]

    def one_of(*choices):
        return choices[rng.integers(len(choices))]

    kind = one_of(*["Convolution", "Deconvolution", "Pooling"] * 3, "Im2col", "SPP", "LRN", "MVN", "Scale", "Bias", "Crop", "Reduction", "InnerProduct", "Softmax", "Flatten", "Reshape", "Tile", "Concat", "Slice", "BatchNorm", "PReLU", "ArgMax")  # fmt: skip
    axes = 4 if kind in ("Pooling", "SPP", "LRN", "PReLU", "Im2col") else one_of(2, 3, 4, 4, 4, 5)
    shape = (number(1, 3), one_of(1, 2, 4, 6), *(number(1, 9) for _ in range(axes - 2)))
    axis, spatial, flag = number(-axes, axes - 1), max(axes - 2, 1), one_of("true", "false")
    window = f"convolution_param {{ num_output: {one_of(2, 4, 6)} group: {one_of(1, 1, 2)} bias_term: {flag} kernel_size: {numbers(spatial, 1, 4)} stride: {numbers(spatial, 1, 3)} pad: {numbers(spatial, 0, 2)} dilation: {numbers(spatial, 1, 2)} }}"
    high, wide = number(1, 5), number(1, 5)
    settings = {
        "Pooling": f"pooling_param {{ pool: {one_of('MAX', 'AVE')} round_mode: {one_of('CEIL', 'CEIL', 'FLOOR')} kernel_h: {high} kernel_w: {wide} stride_h: {number(1, high)} stride_w: {number(1, wide)} pad_h: {one_of(0, 0, 1, 2)} pad_w: {one_of(0, 0, 1, 3)} }}",
        "SPP": f"spp_param {{ pyramid_height: {number(1, 3)} pool: {one_of('MAX', 'AVE')} }}",
        "LRN": f"lrn_param {{ local_size: {one_of(1, 3, 5, 9)} beta: {one_of(0.75, 0.5, 1.3)} k: {number(1, 2)} norm_region: {one_of('ACROSS_CHANNELS', 'WITHIN_CHANNEL')} }}",
        "MVN": f"mvn_param {{ across_channels: {flag} eps: 0.01 }}",
        "Scale": f"scale_param {{ axis: {axis} num_axes: {number(-1, 2)} bias_term: {flag} }}",
        "Bias": f"bias_param {{ axis: {axis} num_axes: {number(-1, 2)} }}",
        "Crop": f"crop_param {{ axis: {axis} offset: {numbers(axes - axis % axes, 0, 1)} }}",
        "Reduction": f"reduction_param {{ axis: {axis} operation: {one_of('SUM', 'ASUM', 'SUMSQ', 'MEAN')} }}",
        "InnerProduct": f"inner_product_param {{ num_output: {number(1, 5)} axis: {axis} transpose: {flag} }}",
        "Softmax": f"softmax_param {{ axis: {axis} }}",
        "Flatten": f"flatten_param {{ axis: {axis} end_axis: {one_of(-1, -2, axes - 1)} }}",
        "Reshape": f"reshape_param {{ axis: {axis} num_axes: {number(-1, 2)} shape {{ dim: {one_of([-1], [0, -1], [1, -1], [-1, 2])} }} }}",
        "Tile": f"tile_param {{ axis: {axis} tiles: {number(1, 3)} }}",
        "Concat": f"concat_param {{ axis: {axis} }}",
        "Slice": f'top: "b" slice_param {{ axis: {axis} {one_of("", "slice_point: 1", "slice_point: 3")} }}',
        "BatchNorm": f"batch_norm_param {{ use_global_stats: {flag} eps: 0.1 }}",
        "PReLU": f"prelu_param {{ channel_shared: {flag} }}",
        "ArgMax": f"argmax_param {{ top_k: {number(1, 2)} out_max_val: {flag} {one_of('', f'axis: {axis}')} }}",
    }.get(kind, window)
    second = tuple(max(side - 2, 1) for side in shape) if kind == "Crop" else shape
    return kind, "x y" if kind in ("Crop", "Concat") else "x", settings, {"x": shape, "y": second}
