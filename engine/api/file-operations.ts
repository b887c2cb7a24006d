export const FILE_OPERATIONS = {};
