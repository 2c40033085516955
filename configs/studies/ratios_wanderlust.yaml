# The paper's Figure 5: the stream is labelled up to a mark, and the rest is the target.
output: output/studies/ratios_wanderlust
ratios:
  classes: [bicycle, bus, car, chair, dining table, person, potted plant]
  pairs:
    2.5 % labelled: [wanderlust_until_2.5, wanderlust_after_2.5]
    5 % labelled: [wanderlust_until_5, wanderlust_after_5]
    10 % labelled: [wanderlust_until_10, wanderlust_after_10]
    25 % labelled: [wanderlust_until_25, wanderlust_after_25]
    50 % labelled: [wanderlust_until_50, wanderlust_after_50]
    75 % labelled: [wanderlust_until_75, wanderlust_after_75]
    90 % labelled: [wanderlust_until_90, wanderlust_after_90]
