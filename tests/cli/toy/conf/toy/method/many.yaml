name: many
