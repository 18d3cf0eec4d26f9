using 'media.bicep'

param keepDeletedDays = 14
