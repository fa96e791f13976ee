// Made by: ./dettrain selftest --table > tools/dettrain/selftest_hashes.inc
"e28420b43c8695b2fed32561937476daecde74db8871e1f61b46c94af53c7512", // unet
"64c97500c4515d35e02e6cca7bc3621556016ccd2e4b51ac869712ab52d78deb", // resnet
"b8e12f34b04dbdbbb487285c21379c4683904c0e2536a93de1763f4ce4c97f95", // signals
