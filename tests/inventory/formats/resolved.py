from nodeplan.kube.node import Field


def values_of(inventory, name, field=Field.LABEL, live=None):
    return {key: setting.value for key, setting in inventory.resolve(name, live).values[field].items()}
