variable "Stage" {
  default = "dev"
}

variable "indexes" {
  type    = map(object({ key = string, projection = optional(string, "KEYS_ONLY") }))
  default = { by_state = { key = "état" } }
}

locals {
  write = lookup({ prod = 500 }, var.Stage, 5)
  types = merge({ id = "S" }, { for index in var.indexes : index.key => "N" })
}

resource "aws_dynamodb_table" "orders" {
  name           = "orders-${var.Stage}"
  hash_key       = "id"
  read_capacity  = 5
  write_capacity = local.write
  tags           = { account = data.aws_caller_identity.current.account_id }

  dynamic "attribute" {
    for_each = local.types
    iterator = each_type
    content {
      name = each_type.key
      type = each_type.value
    }
  }

  dynamic "global_secondary_index" {
    for_each = var.indexes
    content {
      name            = global_secondary_index.key
      hash_key        = global_secondary_index.value.key
      projection_type = global_secondary_index.value.projection
      read_capacity   = 2
      write_capacity  = local.write
    }
  }

  ttl {
    attribute_name = "expires"
    enabled        = true
  }
  point_in_time_recovery { enabled = true }
}

resource "aws_appautoscaling_target" "writes" {
  for_each           = var.indexes
  resource_id        = "table/${aws_dynamodb_table.orders.id}/index/${each.key}"
  scalable_dimension = "dynamodb:index:WriteCapacityUnits"
  min_capacity       = 5
  max_capacity       = 900
}

resource "aws_appautoscaling_policy" "tracking" {
  for_each           = aws_appautoscaling_target.writes
  resource_id        = each.value.resource_id
  scalable_dimension = each.value.scalable_dimension
  target_tracking_scaling_policy_configuration {
    target_value = 60
  }
}
