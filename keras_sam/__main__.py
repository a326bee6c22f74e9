from keras_sam.cli import main

main()
