Preprocess: [{type: Resize, target_size: 8}, {type: NormalizeImage}, {type: Permute}]
