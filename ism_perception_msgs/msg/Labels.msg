# What the values in the label images mean. It is published again when the model changes.

Label[] parts             # The values of ism/parts/image in order, from 0. With several models, each class has its own.
ChannelLabels[] channels  # The values of each discrete image under ism/channels.
