// Made by: ./dettrain selftest --table > tools/dettrain/selftest_hashes.inc
"e28420b43c8695b2fed32561937476daecde74db8871e1f61b46c94af53c7512", // unet
"64c97500c4515d35e02e6cca7bc3621556016ccd2e4b51ac869712ab52d78deb", // resnet
"b8e12f34b04dbdbbb487285c21379c4683904c0e2536a93de1763f4ce4c97f95", // signals
"79efaa49ae7343d546bc2f4bc2a94f85c3a47be543b1d493ec1957cfc8a448a9", // segmenter
"1a3dbdf5b13e4fe1bac10d3a0a8342b876e28e097982eb8c6066f296cf05592c", // mobile
"db3203c7a24250ca438e6171a328b8c7c2b6fe835c93014f2cb56a66f27069b6", // waves
"93b2b2115d20cffe4e1c17cca9d64cf6d78244bcec2ced58be168c20e1e7026c", // prototypes
