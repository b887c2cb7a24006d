export const TRIAL_OPERATIONS = {};
