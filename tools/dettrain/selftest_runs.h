// The runs whose checkpoints have published hashes. Between them, the long ones use every op,
// optimizer, schedule, generator and augmentation, and every key of each. They are tiny, so that
// they are also quick under emulation. Add a run at the end rather than change one.
#pragma once

static const struct {
    const char *name, *text;
} selftest_runs[] = {
    // A few steps, at sizes that take several tiles and threads.
    {"unet", "[data]\ngenerate=cells\nsize=28x36\nsamples=8\nval_samples=0\ncrop=20x28\nflip=hv\n"
             "rotate=10\nnormalize=standard\n"
             "[train]\nbatch=3\nsteps=8\noptimizer=adamw\nlr=0.01\nweight_decay=0.1\n"
             "schedule=cosine\n"
             "[model]\nconv filters=9 size=3 bias=no\nbatchnorm\nskip=relu\nmaxpool size=2\n"
             "conv filters=34 size=3\nbatchnorm\nrelu\nup=deconv filters=8 size=2\n"
             "concat skip up\nlogits=conv filters=2 size=1\nsoftmax_xent logits label\n"},
    {"resnet", "[data]\ngenerate=shapes\nsize=15\nsamples=24\nval_samples=0\n"
               "[train]\nbatch=5\nsteps=8\noptimizer=sgd\nlr=0.05\nmomentum=0.9\nclip=1\nbits=8\n"
               "[model]\nstem=conv filters=18 size=3 stride=2\nrelu\n"
               "branch=conv filters=18 size=3 dilation=2\nadd stem branch\navgpool size=2\n"
               "upsample scale=2 mode=bilinear\nglobalpool\nlogits=dense units=10\n"
               "softmax_xent logits label\n"},
    {"signals", "[data]\ngenerate=signals\nsize=50\nsamples=24\nval_samples=0\n"
                "[train]\nbatch=7\nsteps=8\noptimizer=adam\nschedule=poly\nwarmup=2\nbits=21\n"
                "[model]\nconv filters=6 size=5\nrelu\nflatten\ndropout rate=0.25\n"
                "dense units=33\nrelu\nlogits=dense units=10\nsoftmax_xent logits label\n"},

    {"segmenter", "[data]\ngenerate=cells\nsize=21x26\nsamples=7\nval_samples=0\n"
                  "normalize=standard\ncrop=12\nshift=2\nflip=hv\nrot90=yes\nrotate=25\nzoom=0.3\n"
                  "[train]\nbatch=2\nsteps=200\noptimizer=adamw\nlr=0.01\nweight_decay=0.1\n"
                  "schedule=cosine\nwarmup=20\n"
                  "[model]\n"
                  "conv filters=3 size=3 bias=no\n"
                  "batchnorm eps=0.001 momentum=0.2\n"
                  "skip = relu\n"
                  "maxpool size=3 stride=2 pad=1\n"
                  "up = deconv filters=4 size=2\n"
                  "concat skip up\n"
                  "logits = conv filters=2 size=1\n"
                  "xent = softmax_xent logits label class_weights=1,3 smoothing=0.1 weight=2\n"
                  "dice = dice_loss logits label smooth=0.5 weight=0.7\n"
                  "add xent dice\n"},
    {"mobile", "[data]\ngenerate=shapes\nsize=9\nchannels=3\nclasses=4\nsamples=23\nval_samples=0\n"
               "normalize=imagenet\n"
               "[train]\nseed=5\nbatch=3\nsteps=200\nbits=8\noptimizer=sgd\nlr=0.05\nmomentum=0.9\n"
               "l2=0.001\nclip=1\nschedule=step\nmilestones=90 160\ngamma=0.3\n"
               "[model]\n"
               "conv filters=6 size=3 stride=2 pad=0\n"
               "groupnorm groups=2 eps=0.001\n"
               "stem = gelu\n"
               "conv filters=6 size=3 groups=6\n"
               "branch = silu\n"
               "globalpool keep=yes\n"
               "gate = sigmoid\n"
               "gated = mul branch gate\n"
               "add stem gated\n"
               "avgpool size=3 stride=2 pad=1 count_pad=no\n"
               "flatten\n"
               "dropout rate=0.1\n"
               "logits = dense units=4 bias=no\n"
               "softmax_xent logits label\n"},
    // The scales take its values through the subnormal numbers.
    {"waves", "[data]\ngenerate=signals\nsize=19\nchannels=2\nsamples=20\nval_samples=0\n"
              "shuffle=no\nflip=h\n"
              "[train]\nbatch=3\nsteps=200\nbits=21\noptimizer=adam\nlr=0.02\nbeta1=0.8\n"
              "beta2=0.99\neps=1e-6\nweight_decay=0.001\nschedule=poly\npower=1.5\n"
              "freeze=fixed\nlr_scale=logit:0.5\n"
              "[model]\n"
              "conv filters=5 size=4 dilation=2 pad=same\n"
              "fixed = batchnorm\n"
              "leaky_relu slope=0.1\n"
              "scale by=1e-30\nscale by=1e-8\nscale by=1e8\nscale by=1e30\n"
              "values = tanh\n"
              "shares = softmax\n"
              "mul values shares\n"
              "globalpool\n"
              "logit = dense units=1\n"
              "sigmoid_xent logit label weight=0.5\n"},
    {"prototypes", "[data]\ngenerate=cells\nsize=7x9\nchannels=2\nsamples=9\nval_samples=0\n"
                   "[train]\nbatch=2\nsteps=200\noptimizer=sgd\nlr=0.05\nschedule=constant\n"
                   "[model]\n"
                   "deconv filters=4 size=2x3 stride=1x2 dilation=2 pad=1 groups=2 bias=no\n"
                   "upsample scale=2x1 mode=nearest\n"
                   "features = upsample like=input mode=bilinear align_corners=yes\n"
                   "prototypes = embedding label count=3 units=4\n"
                   "near = mse features prototypes\n"
                   "sums = segment_sum features label segments=2\n"
                   "squashed = tanh\n"
                   "small = mse sums squashed weight=0.0001\n"
                   "xent = softmax_xent features label\n"
                   "add near small xent\n"},
};
