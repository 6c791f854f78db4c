name: learning-rates
method: grid
metric: {name: validation/loss, goal: minimize}
parameters:
  optimizer.lr: {values: [0.001, 0.01]}
command: ["${interpreter}", "-m", "aminoaseed.fit", "--config", "small", "model.encoder={width: 16, heads: 2}", "model.quantizer={codes: 32, width: 8}", "model.decoder={width: 16, heads: 2, blocks: 1}", "model.pair_width=8", "data.crop=32", "data.validation_crop=48", "data.batch_size=2", "trainer.accelerator=cpu", "trainer.log_every_n_steps=5", "data.path=store", "trainer.max_steps=4", "${args_no_hyphens}"]
