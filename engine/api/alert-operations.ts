export const ALERT_OPERATIONS = {};
