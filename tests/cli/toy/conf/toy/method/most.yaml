defaults: [many, _self_]
batches: 50
