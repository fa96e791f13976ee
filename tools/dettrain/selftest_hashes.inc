// Made by: ./dettrain selftest --table > tools/dettrain/selftest_hashes.inc
"e28420b43c8695b2fed32561937476daecde74db8871e1f61b46c94af53c7512", // unet
"64c97500c4515d35e02e6cca7bc3621556016ccd2e4b51ac869712ab52d78deb", // resnet
"b8e12f34b04dbdbbb487285c21379c4683904c0e2536a93de1763f4ce4c97f95", // signals
"6af3dc30ebb78750f6fa2634bc5f9aecf5463d14f6777068d1ea2df5d3b6f04d", // segmenter
"9e7e22067d82805be5e1f363427ded04462a7bf53e9d1fecb3ae1d5e63cd5281", // mobile
"93422b3208683c8e456834549e2876b5f2a960835606f0e0dbbc8bece9de40a0", // waves
"93b2b2115d20cffe4e1c17cca9d64cf6d78244bcec2ced58be168c20e1e7026c", // prototypes
