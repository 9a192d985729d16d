# The study of doi:10.5194/hess-27-2357-2023 on CAMELS-US. Delete any line to take the preset's value.
preset: camels-us-ungauged

# PUB holds out random folds of gauges, and PUR whole regions. `temporal` trains on every gauge in other years.
experiments: [PUB, PUR]
# donors: true    # adds PUB-donors and PUR-donors, which use the training gauges' flow on the test days

# The HBV models have fixed parameters, a daily beta, or a daily beta and gamma.
models: [lstm, hbv, hbv-beta, hbv-beta-gamma, ensemble]
ensemble_of: [lstm, hbv-beta-gamma]    # the models whose mean flow, over all seeds, is the ensemble
seeds: [0]
recipe: fast    # or paper
# members: 5    # models that are averaged for each result; the paper recipe's default is 1

# Each is `all`, a list of ids, {file: ids.txt}, or {attribute: NAME} for the gauges at which it is true.
gauges: all    # divided into folds, and trained on
scored: all    # the paper scores the 531 gauges of Newman et al. (2017)

periods:
  training: 1989-10-01:1999-09-30    # of PUB and PUR
  temporal_training: 1999-10-01:2008-09-30
  test: 1989-10-01:1999-09-30
  # validation: 1985-10-01:1989-09-30    # at the training gauges; needed to choose between points of a grid
  # et: 2001-01-01:2008-09-30    # the years to compare with et_file, if not the test period

pub: {folds: 10, seed: 0}
pur:    # or {attribute: NAME} for a region for each value, or {clusters: 7} for regions by position
  attribute: huc_02
  regions:
    1: [01, 02]
    2: [03, 06]
    3: [04, 05, 07]
    4: [09, 10]
    5: [08, 11, 12, 13]
    6: [14, 15, 16, 18]
    7: [17]
  # only: [1]    # run only these folds

# Without these the recipe chooses, for each model.
# grid: {hidden_size: [64], dropout: [0.25], sequence_length: [365], learning_rate: [1e-2]}
# training: {steps: 8000, batch: 12}    # for the paper recipe: {epochs: 50, batch: 100}

# et_file: modis_et.csv    # gauge_id, date and et, in mm for each 8-day period

forcing: [precipitation, temperature, pet, radiation, vapour_pressure, day_length]
attributes: [p_mean, pet_mean, p_seasonality, frac_snow, aridity, high_prec_freq, high_prec_dur, low_prec_freq,
  low_prec_dur, elev_mean, slope_mean, area_gages2, frac_forest, lai_max, lai_diff, gvf_max, gvf_diff,
  dom_land_cover_frac, dom_land_cover, root_depth_50, soil_depth_pelletier, soil_depth_statsgo, soil_porosity,
  soil_conductivity, max_water_content, sand_frac, silt_frac, clay_frac, geol_1st_class, glim_1st_class_frac,
  geol_2nd_class, glim_2nd_class_frac, carbonate_rocks_frac, geol_porostiy, geol_permeability]
